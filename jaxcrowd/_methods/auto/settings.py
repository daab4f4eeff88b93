"""The constants of the default model, each with its reason. `bench.ablation` varies them."""

from typing import Any, NamedTuple

from jaxcrowd._methods.lure import CLEAR_LEAD, PSEUDO_VOTES


class Settings(NamedTuple):
    """Each may be traced, so one compiled program serves a whole ablation."""

    # Who counts
    # What happens by luck less often than this is no luck. It finds the workers with one answer.
    luck: Any = 1e-3
    # The log-odds by which such a worker must seem to ignore the tasks, or their votes still count.
    benefit_of_doubt: Any = 1.0
    # How many camps are looked at. Two rings of bots first appear as one loose camp.
    camps: Any = 3
    # Steps of each search for a camp or a type. With fewer, the second ring is missed.
    steps: Any = 12
    # Imagined votes, without which workers who vote once lead those searches, and hide the copies.
    pseudo_votes: Any = float(PSEUDO_VOTES)
    # How far a camp is drawn to its tightest core. Copies among specialists are missed without it.
    tightening: Any = 0.3
    # On about so few tasks, only exact copies can be told from a minority who know the answers.
    quiz_tasks: Any = 30.0

    # The models
    # The prior deviation of every effect in log-odds, unless the votes estimate it.
    deviation: Any = 1.0
    # The part of the vote shares in what skills are measured against, once tasks have types or
    # lures. Without it, a type takes the place of a class or follows one camp.
    anchor: Any = 1 / 3
    # EM stops when a round gains less than this in log-likelihood per task.
    tolerance: Any = 2e-4
    # The lead in log-likelihood per task with which a minority who know may overrule the others.
    clear_lead: Any = CLEAR_LEAD
    # The two models are weighed by the evidence of this many tasks, since neither is true.
    evidence_tasks: Any = 2.0
    # How far tasks with under three votes draw nearly even classes to even. Weak labels need it.
    even_prior: Any = 1.5

    # The probabilities
    # The variance of the workers' biases at which the doubt about the models is a half.
    bias_variance: Any = 0.05
    # What full doubt adds to the temperature, since the votes are then not independent.
    tempering: Any = 3.0
    # The weight of the vote shares at full doubt, since the models may follow the wrong camp.
    hedge: Any = 0.4
    # The chance that all of a task's workers are misled, which no vote can show.
    shared_mistake: Any = 0.1

    # The gold layer
    # The prior deviation of each coefficient in log-odds. They undo a bias that workers share.
    gold_deviation: Any = 1.0
    # The same for the weight on each model's opinion. With more, ten gold labels can reverse them.
    gold_opinion: Any = 0.25
    # The gain in log-posterior that a few gold labels give by chance, and that is taken off.
    gold_luck: Any = 1.0
    # Gold that is this many standard errors more doubtful than the other tasks was picked for it.
    gold_picked: Any = 3.0
    # Gold with under this part of a class's expected votes was picked to leave that class out.
    gold_shortage: Any = 0.7
