"""How much each worker counts. Copies share a vote, and workers with one answer leave the models.

No step compares all pairs of workers, so the same steps serve five workers and a million.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from jaxcrowd._methods.auto.rows import Rows
from jaxcrowd._methods.auto.settings import Settings
from jaxcrowd._methods.lure import EDGE, answer_sums, class_tally
from jaxcrowd._votes.layout import Layout

TINY = 1e-12


def dot(a: Array, b: Array) -> Array:
    """`a @ b` for one short side. It fuses with its neighbours, where a product is a kernel."""
    if b.ndim == 1:
        return jnp.sum(a * b[None], 1)
    return jnp.sum(a[..., None] * jnp.expand_dims(b, range(a.ndim - 1)), -2)


class Survey(NamedTuple):
    weights: Float[Array, " workers"]  # in the models: 1/m among m copies, and 0 with one answer
    abstainers: Bool[Array, " workers"]  # those with one answer whose votes still count
    n_votes: Float[Array, " workers"]
    answers: Float[Array, "rows workers"]  # these two as in `Answers`
    variety: Float[Array, " rows"]
    log_odds: Float[Array, ""]  # the log Bayes factor for agreement above chance
    faction: Float[Array, " workers"]  # how far each belongs to the most distinct minority


class Company(NamedTuple):
    """For each worker: the votes of some other workers on the same tasks, and those that agree."""

    agreeing: Float[Array, " workers"]
    votes: Float[Array, " workers"]

    def log_ratio(self, n_votes: Array, rate: Array, other_rate: Array) -> Array:
        """The log-likelihood ratio of two rates of agreement. A task counts as one trial."""
        rates = jnp.stack([rate, other_rate]).clip(EDGE, 1 - EDGE)
        yes, no = jnp.log(rates), jnp.log(1 - rates)
        total = self.agreeing * (yes[0] - yes[1]) + (self.votes - self.agreeing) * (no[0] - no[1])
        return total * n_votes / jnp.maximum(self.votes, n_votes + TINY)


def survey(rows: Rows, settings: Settings) -> Survey:
    votes, (answers, is_single, variety) = rows.votes, rows.answers()
    n_votes = answers.sum(0)
    log_shares = jnp.log(answers.sum(1) / (variety * n_votes.sum() + TINY) + TINY)
    log_luck = dot(log_shares, answers) * (1 - 1 / (n_votes + TINY))  # The first is free.
    is_constant = is_single & (log_luck < jnp.log(settings.luck))
    varied = ((n_votes > 0) & ~is_constant).astype(votes.dtype)
    counts, company = _company(votes, varied, n_votes)

    # Cohen's κ over all pairs of votes on one task, and its standard error if they are unrelated.
    n_pairs = jnp.sum(varied * company.votes) + TINY  # each is counted twice
    shares = dot(answers, varied * company.votes / (n_votes + TINY)) / n_pairs
    chance, skew = jnp.sum(shares**2 / variety), jnp.sum(shares**3 / variety**2)
    kappa = (jnp.sum(varied * company.agreeing) / n_pairs - chance) / (1 - chance + TINY)
    error = jnp.sqrt(2 * (chance - 2 * skew + chance**2).clip(min=TINY) / n_pairs)
    error /= 1 - chance + TINY
    log_odds = jnp.where(n_pairs > 1, _log_odds_of_agreement(kappa, error), jnp.inf)

    # A labelling function picks tasks of its class, so the others agree with it as they do with
    # each other. With a worker who ignores the task, they agree by chance.
    blind = dot(shares / variety, answers) / (n_votes + TINY)
    informed = blind + (kappa - error).clip(min=0) * (1 - blind)
    log_ratio = company.log_ratio(n_votes, informed, blind)
    abstainers = is_constant & (log_ratio > -settings.benefit_of_doubt)
    weights, faction = _discount_copies(votes, varied, n_votes, counts, company, chance, settings)
    return Survey(weights, abstainers, n_votes, answers, variety, log_odds, faction)


def _log_odds_of_agreement(kappa: Array, error: Array) -> Array:
    """The Bayes factor of κ > 0, with a flat prior, against κ = 0.

    It is error × Φ(z)/φ(z), here to within a quarter: below 0 by Birnbaum's bound on Mills' ratio.
    """
    z = kappa / error
    below, above = jnp.minimum(z, 0), jnp.maximum(z, 0)
    mills = jnp.log(2 / (jnp.sqrt(below**2 + 4) - below))
    return jnp.log(error) + mills + above**2 / 2 + jnp.minimum(0.75 * above, 0.92)


def _company(votes: Layout, members: Array, n_votes: Array) -> tuple[Array, Company]:
    """The members' counts by task and class, and each worker's company among them."""
    counts, own = class_tally(votes, members), members * n_votes
    agreeing, met = answer_and_task_sums(votes, counts, counts.sum(1)) - own[None]
    return counts, Company(agreeing, met.clip(min=0))


def answer_and_task_sums(
    votes: Layout, by_answer: Float[Array, "tasks classes"], by_task: Float[Array, " tasks"]
) -> Float[Array, "2 workers"]:
    """`answer_sums` and `worker_coverage`, in one pass."""
    both = jnp.stack(jnp.broadcast_arrays(by_answer, by_task[:, None]))
    return jax.vmap(lambda values: answer_sums(votes, values))(both)


def _discount_copies(
    votes: Layout,
    varied: Float[Array, " workers"],
    n_votes: Float[Array, " workers"],
    counts: Float[Array, "tasks classes"],
    everyone: Company,
    chance: Float[Array, ""],
    settings: Settings,
) -> tuple[Float[Array, " workers"], Float[Array, " workers"]]:
    """One over the number of a worker's copies on their average task; and the first camp.

    A likelihood takes the camp that agrees best for the truth, even if it is bots. So the workers
    are split along each leading eigenvector of their departures from the vote shares. A side is
    copies if it agrees with itself far more than its agreement with the other side explains.
    """
    shares = counts / (counts.sum(1, keepdims=True) + TINY)
    size = n_votes + settings.pseudo_votes
    # With one wrong answer to give, a tight core is as likely to be the experts.
    tightening = jnp.where(chance < 0.5 - 1e-4, settings.tightening, 0).astype(votes.dtype)
    squares = n_votes * (everyone.votes - everyone.agreeing) / (everyone.votes + size)  # roughly

    def look(number: Array, state: tuple) -> tuple[Array, Array, Array]:
        weights, faction, earlier = state

        def power_step(_: Array, loading: Array) -> Array:
            tally = class_tally(votes, loading)
            tally -= shares * tally.sum(1, keepdims=True)
            product = answer_sums(votes, tally - jnp.sum(shares * tally, 1, keepdims=True))
            # With all of the diagonal, lone dissenters would lead; with none, it would oscillate.
            loading = varied * (product - squares * loading / 2) / size
            loading -= dot(dot(earlier, size * loading), earlier)
            return loading * lax.rsqrt(jnp.sum(size * loading**2) + TINY)

        loading = lax.fori_loop(0, settings.steps, power_step, varied * squares / size)
        side = loading * jnp.sign(jnp.sum(n_votes * loading**3))  # the smaller one
        member = (side.clip(min=0) / (side.max() + TINY)) ** 2

        def refine(_: Array, state: tuple) -> tuple:
            sides = jnp.stack([state[0], 1 - state[0]]) * varied[None]
            camp = _company(votes, sides[0], n_votes)[1]
            met = jnp.stack([camp.votes, everyone.votes - camp.votes])
            agreeing = jnp.stack([camp.agreeing, everyone.agreeing - camp.agreeing])
            pairs = dot(sides, met.T).clip(min=0) + 1
            rates = (dot(sides, agreeing.T) + chance) / pairs
            cast = dot(sides, n_votes) + TINY
            # Both rates are raised, which sheds a camp's loose members.
            inside, outside = rates[0] + tightening * (jnp.append(1, rates[0, 0]) - rates[0])
            log_odds = camp.log_ratio(n_votes, inside, outside)
            log_odds += jnp.log(cast[0] / cast[1])
            likeness = _likeness(rates, pairs, chance, cast / cast.sum(), shares.sum(), settings)
            return jax.nn.sigmoid(log_odds), dot(likeness, sides * met)

        copies = lax.fori_loop(0, settings.steps // 2, refine, (member, jnp.zeros_like(size)))[1]
        weights = jnp.minimum(weights, size / (size + copies))
        return weights, jnp.where(number == 0, member, faction), earlier.at[number].set(loading)

    none = jnp.zeros((Settings().camps, votes.n_workers), votes.dtype)
    return lax.fori_loop(0, settings.camps, look, (varied, varied, none))[:2]


def _likeness(
    rates: Float[Array, "2 2"],
    pairs: Array,
    chance: Array,
    shares: Array,
    n_tasks: Array,
    settings: Settings,
) -> Float[Array, " 2"]:
    """How far each side is copies, from 0 to 1.

    The larger a side and the more reliable, the closer it must agree: it may just be right.
    """
    kappas = (rates - chance) / (1 - chance + TINY)
    own, other, across = jnp.diagonal(kappas), jnp.diagonal(kappas)[::-1], kappas[0, 1] ** 2
    # If the other side follows the truth, this one's squared reliability is across / other.
    error = lax.rsqrt(jnp.diagonal(pairs))[::-1]
    correlation = (own * other - across) / ((other - across).clip(min=0) + error)
    correlation -= (1 - correlation.clip(0, 1) ** 2) * settings.quiz_tasks / (n_tasks + 1)
    unreliable = (1 - across / (other.clip(min=0) + TINY)).clip(min=0)
    gap = (1 - chance) * (1 - shares) * unreliable + TINY
    return jnp.where(other > 0, 2 * (correlation - 1 + gap) / gap, 0).clip(0, 1)
