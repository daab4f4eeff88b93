"""The confusion model. Each task has a hidden class k and a hidden type m.

Worker i answers l with odds exp(confusion[l, k] + bias[l, i] + [l = k] skill[m, i]). No table has
a cell for each worker and pair of classes, so neither many workers nor many classes end it.
Arrays keep their long axis last.
"""

import dataclasses
from typing import NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, Int

from jaxcrowd._methods.auto.rows import Rows
from jaxcrowd._methods.auto.settings import Settings
from jaxcrowd._methods.auto.voters import TINY, Survey, answer_and_task_sums, dot
from jaxcrowd._methods.em import e_step
from jaxcrowd._methods.hints import IMPOSSIBLE, Hints
from jaxcrowd._methods.lure import EDGE, answer_sums, class_tally
from jaxcrowd._numerics import einsum, matmul, row_shares
from jaxcrowd._pytree import pytree

T = TypeVar("T")


class Posterior(NamedTuple):
    """In two factors, so that a round never touches the classes of the types not in use."""

    types: Float[Array, "types tasks"]
    classes: Float[Array, "types classes tasks"]  # given the type


@pytree
class TypedRule:
    """The model as it labels tasks."""

    skill: Float[Array, "types workers"]
    log_totals: Float[Array, "types rows workers"]  # of the odds of all answers
    confusion: Float[Array, "rows rows"]
    log_types: Float[Array, " types"]
    n_types: Int[Array, ""]  # those in use, which come first

    def posterior(
        self,
        rows: Rows,
        weights: Array,
        counts: Float[Array, "classes tasks"],
        log_prior: Float[Array, "classes #tasks"],
        known: Int[Array, " tasks"] | None,
        spare: Float[Array, "types classes tasks"],
    ) -> tuple[Posterior, Float[Array, " tasks"]]:
        """With each task's log-likelihood, less the biases. The classes overwrite `spare`."""
        shared = rows.confusions(self.confusion, counts) + log_prior
        shared = jnp.where(rows.columns > 0, shared, IMPOSSIBLE)

        def add_type(m: Array, found: tuple[Array, Array]) -> tuple[Array, Array]:
            right = class_tally(rows.votes, weights * self.skill[m]).T
            joint = shared + right - rows.coverage(weights[None] * self.log_totals[m])
            classes, evidence = e_step(joint, Hints(), tasks_last=True)
            evidence += self.log_types[m]
            if known is not None:
                is_other = (known >= 0) & (known != m) & (self.n_types > 1)
                evidence = jnp.where(is_other, IMPOSSIBLE, evidence)
            return found[0].at[m].set(evidence), found[1].at[m].set(classes)

        unused = jnp.full((len(self.skill), counts.shape[1]), IMPOSSIBLE, counts.dtype)
        by_type, classes = lax.fori_loop(0, self.n_types, add_type, (unused, spare))
        types, evidence = e_step(by_type, Hints(), tasks_last=True)
        return Posterior(types, classes), evidence

    def with_newcomer(self, shares: Array) -> Self:
        def extended(table: Array) -> Array:
            return jnp.concatenate([table, matmul(table, shares)[..., None]], axis=-1)

        tables = {"skill": extended(self.skill), "log_totals": extended(self.log_totals)}
        return dataclasses.replace(self, **tables)


class Effects(NamedTuple):
    """In log-odds. A skill is the sum of the first three. All but `ease` have a normal prior."""

    ease: Float[Array, "types 1"]
    general: Float[Array, "1 workers"]
    special: Float[Array, "types workers"]
    confusion: Float[Array, "rows rows"]  # by wrong answer and class
    bias: Float[Array, "rows workers"]


class Parameters(NamedTuple):
    effects: Effects
    precisions: tuple[Float[Array, ""], ...]  # of the priors of `general` and `bias`
    complexity: Float[Array, ""]  # what the effects take off the log evidence
    rule: TypedRule
    shares: Float[Array, " rows"]
    batches: Float[Array, "rows workers"]  # what a worker's presence adds to each class


class Round(NamedTuple):
    parameters: Parameters
    posterior: Posterior
    likelihood: Float[Array, ""]  # its log
    number: Int[Array, ""]
    goes_on: Bool[Array, ""]


class Search(NamedTuple):
    rule: TypedRule  # for the best number of types: the anchored fit, then the free one
    shares: Float[Array, " rows"]
    bias_variance: Float[Array, ""]  # with one type
    evidence: Float[Array, " types"]  # its log, for each number of types: -inf where not tried


class TypedModel:
    """What stays the same from one round to the next.

    It has room for `width` types, so that one program serves every number of them.
    """

    def __init__(
        self,
        rows: Rows,
        survey: Survey,
        hints: Hints,
        settings: Settings,
        width: int,
        rounds: int,
        ordinal: bool = False,
    ) -> None:
        self.votes = votes = rows.votes
        self.rows, self.survey, self.hints, self.settings = rows, survey, hints, settings
        self.width, self.rounds, self.ordinal = width, rounds, ordinal
        self.counts = class_tally(votes, survey.weights).T
        self.company = self.counts.sum(0) + TINY
        self.shares, self.tasks = self.counts / self.company[None], self.company > 2 * TINY
        self.n_tasks = self.tasks.sum().astype(votes.dtype) + TINY
        self.is_modelled, self.start = jnp.sign(survey.weights), self.shares
        if hints.warm_start is not None:  # Only some tasks may have one.
            warm = row_shares(jnp.asarray(hints.warm_start)).T
            self.start = jnp.where(warm.sum(0, keepdims=True) > 0, warm, self.shares)

    def blank(self) -> Parameters:
        m, k, w = self.width, self.rows.n_rows, self.votes.n_workers

        def zeros(*shape: int) -> Array:
            return jnp.zeros(shape, self.votes.dtype)

        effects = Effects(zeros(m, 1), zeros(1, w), zeros(m, w), zeros(k, k), zeros(k, w))
        rule = TypedRule(zeros(m, w), zeros(m, k, w), zeros(k, k), zeros(m), jnp.int32(0))
        precision = zeros() + self.settings.deviation**-2
        return Parameters(effects, (precision, precision), zeros(), rule, zeros(k), zeros(k, w))

    def sums(self, posterior: Posterior, n_types: Array, anchor: Array) -> tuple[Array, ...]:
        """By type: each worker's tasks of each class, and right answers. Then the crowd's
        confusions, and the tasks of each class."""
        rows = self.rows

        def add_type(m: Array, sums: tuple[Array, ...]) -> tuple[Array, ...]:
            members, classes = posterior.types[m][None], posterior.classes[m]
            # On a hard type the posterior follows the noise in the skills, so the anchor grows.
            certainty = jnp.sum(members * classes**2) / (members.sum() + TINY)
            pull = jnp.where(anchor > 0, 1 - (1 - anchor) * certainty, 0)
            target = members * (classes + pull * (self.shares - classes))
            return (
                sums[0].at[m].set(rows.worker_coverage(target)),
                sums[1].at[m].set(answer_sums(rows.votes, target.T)),
                sums[2] + rows.confused(target, self.counts),
                sums[3] + rows.totals(members * classes),
            )

        blank = self.blank()
        first = blank.rule.log_totals, blank.rule.skill, blank.rule.confusion, rows.sizes
        seen, right, *crowd = lax.fori_loop(0, n_types, add_type, first)
        return seen * self.is_modelled[None, None], right * self.is_modelled[None], *crowd

    def maximise(
        self, n_types: Array, anchor: Array, posterior: Posterior, last: Parameters
    ) -> Parameters:
        """One Newton step for each effect in turn, and then for the deviations of the priors.

        An effect that no vote bears on stays 0 and costs nothing, so it can pad.
        """
        settings, weights, effects = self.settings, self.survey.weights, last.effects
        seen, right, confused, classes = self.sums(posterior, n_types, anchor)
        sizes, fixed = self.rows.sizes, settings.deviation**-2
        grades = np.arange(len(sizes))
        distance = np.abs(grades[:, None] - grades[None]).astype(weights.dtype)
        # On a scale, near misses are likelier. The tail is heavy, or one stray vote would decide.
        usual = -2 * np.log(distance.clip(min=1)) * self.ordinal
        n_wrong = (sizes[:, None] - (distance == 0).astype(sizes.dtype)).clip(min=0)
        costs, precisions = [], []

        def odds(effects: Effects) -> tuple[Array, ...]:
            """Of the biases, the confusions, a right answer, and all answers together."""
            bias, wrong = jnp.exp(effects.bias), jnp.exp(effects.confusion + usual) * n_wrong
            hit = jnp.exp(effects.ease + effects.general + effects.special)[:, None] * bias[None]
            return bias, wrong, hit, hit + matmul(wrong.T, bias)[None]

        def step(
            effect: Array, slope: Array, known: Array, precision: Array, by: ArrayLike
        ) -> Array:
            """The cost is Laplace's approximation, with the diagonal of the information."""
            effect += ((slope - precision * effect) / (known + precision)).clip(-1, 1)
            terms = jnp.broadcast_arrays(by, precision * effect**2, known / precision)
            costs.append(jnp.stack(terms).reshape(3, -1))
            if precision is not fixed:  # MacKay's update, which only the first fit makes
                count = jnp.sum(known / (known + precision)) + 1
                squares = jnp.sum(effect**2) + 1 / fixed
                precisions.append(jnp.where(n_types == 1, count / squares, precision))
            return effect

        def in_turn(*sums: Array) -> list[Array]:
            """The workers' effects wait a round, until the batches have explained what they can."""
            return [jnp.where(last.rule.n_types > 0, x, 0) for x in sums]

        # Each type's ease matches the crowd's odds of a right answer, with one vote added to each.
        *_, hit, total = odds(effects)
        expected = jnp.sum(seen * hit / total, 1)
        each = jnp.stack([expected, right, seen.sum(1)])
        found, wanted, cast = jnp.sum(each * weights[None, None], 2, keepdims=True)
        odds_ratio = (wanted + 1) * (jnp.abs(cast - found) + 1e-3) / (found + 1e-3)
        effects = effects._replace(ease=effects.ease + jnp.log(odds_ratio / (cast - wanted + 1)))

        *_, hit, total = odds(effects)
        expected = seen * hit / total
        slope, known = right - expected.sum(1), jnp.sum(expected * (1 - hit / total), 1)
        pooled, certain = in_turn(slope.sum(0, keepdims=True), known.sum(0, keepdims=True))
        general = step(effects.general, pooled, certain, last.precisions[0], weights[None])
        slope, known = (
            jnp.where(n_types > 1, x, 0)
            for x in (slope - known * (general - effects.general), known)
        )
        special = step(effects.special, slope, known, fixed, weights[None])
        effects = effects._replace(general=general, special=special)

        # For the rest, the expected count stands for the curvature.
        bias, wrong, hit, total = odds(effects)
        expected = wrong * einsum("li,ki->lk", weights[None] * bias, jnp.sum(seen / total, 0))
        confusion = step(effects.confusion, confused - expected, expected, fixed, 1.0)
        effects = effects._replace(confusion=confusion)

        bias, wrong, hit, total = odds(effects)
        expected = bias * matmul(wrong, jnp.sum(seen / total, 0)) + jnp.sum(seen * hit / total, 0)
        slope = self.survey.answers * self.is_modelled[None] - expected
        slope, expected = in_turn(slope, expected)
        bias = step(effects.bias, slope, expected, last.precisions[1], weights[None])
        effects = effects._replace(bias=bias)

        is_used = jnp.arange(self.width, dtype=jnp.int32) < n_types
        types = jnp.where(is_used, posterior.types.sum(1) + 1, 0)
        classes /= classes.sum()
        rule = TypedRule(
            effects.ease + effects.general + effects.special,
            jnp.log(odds(effects)[3]),
            effects.confusion + usual,
            jnp.log(types / types.sum() + TINY),
            n_types,
        )
        batches = jnp.where(
            n_types == 1,
            self.batches(seen[0], posterior.types[:1] * posterior.classes[0], classes),
            last.batches,
        )
        by, squares, certainty = jnp.concatenate(costs, axis=1)  # One long sum compiles quickest.
        complexity = jnp.sum(by * (squares + jnp.log(1 + certainty))) / 2
        return Parameters(effects, tuple(precisions), complexity, rule, classes, batches)

    def batches(self, seen: Array, posterior: Array, shares: Array) -> Float[Array, "rows workers"]:
        """The log of each worker's mix of classes over the crowd's, shared among a task's workers.

        Without it, a worker who was given one class would pass for biased toward it. The mixes are
        shrunk by the intraclass correlation, so tasks that were handed out at random give 0.
        """
        n_votes = seen.sum(0)
        variance = (jnp.sum(posterior**2) / self.n_tasks - jnp.sum(shares**2)).clip(min=0) + 1e-4
        # By votes, not tasks: a class that gets fewer votes from everyone is no sign of batches.
        usual = seen.sum(1, keepdims=True) / (n_votes.sum() + TINY)
        excess, n_workers = seen - n_votes[None] * usual, self.is_modelled.sum()
        between = jnp.sum(excess**2 / (n_votes[None] + TINY)) / variance - n_workers
        correlation = (between / (n_votes.sum() - n_workers + 1)).clip(0, 1 - EDGE)
        mix = excess * correlation / (n_votes[None] * correlation + 1 - correlation)
        log_ratio = jnp.log((1 + mix / (usual + TINY)).clip(min=1e-4))
        return log_ratio * self.n_tasks / self.company.sum()

    def run(
        self, n_types: Array, anchor: Array, start: Posterior, initial: Parameters, rival: Array
    ) -> Round:
        """EM, which also stops once its pace shows that the evidence will not reach `rival`."""
        weights, tolerance = self.survey.weights, self.settings.tolerance * self.n_tasks

        def advance(last: Round) -> Round:
            found = self.maximise(n_types, anchor, last.posterior, last.parameters)
            log_totals = found.rule.log_totals - found.batches[None]
            log_prior = jnp.log(self.rows.shares(found.shares) + TINY)
            (types, classes), by_task = dataclasses.replace(
                found.rule, log_totals=log_totals
            ).posterior(
                self.rows, weights, self.counts, log_prior, self.hints.types, last.posterior.classes
            )
            likelihood = jnp.where(self.tasks, by_task, 0).sum()
            likelihood += jnp.sum(weights[None] * self.survey.answers * found.effects.bias)
            gain, left = jnp.abs(likelihood - last.likelihood), self.rounds - 1 - last.number
            reach = likelihood - found.complexity + gain * left.astype(gain.dtype)
            goes_on = (left > 0) & (gain > tolerance) & (reach > rival)
            posterior = Posterior(jnp.where(self.tasks[None], types, 0), classes)
            return Round(found, posterior, likelihood, last.number + 1, goes_on)

        never = jnp.full((), IMPOSSIBLE, weights.dtype)
        first = Round(initial, start, never, jnp.int32(0), jnp.array(True))
        return lax.while_loop(lambda last: last.goes_on, advance, first)

    def split(self, types: Float[Array, "types tasks"], n_types: Array) -> Array:
        """The tasks' types, with one more. It starts on the tasks where the same workers do well.

        That is the top eigenvector of who agrees with the vote shares, less what the types explain
        already. From a start that is blind to workers, EM would leave a saddle ever more slowly as
        the tasks grow in number.
        """
        votes, weights, shares = self.votes, self.survey.weights, self.shares
        size, company = self.survey.n_votes + self.settings.pseudo_votes, self.company
        usual = (answer_sums(votes, shares.T) + self.settings.pseudo_votes / 2) / size

        def power_step(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            pair = jnp.stack([state[0], state[0] * usual])
            given, expected = jax.vmap(lambda loading: class_tally(votes, loading).T)(pair)
            score = jnp.sum(given * shares - expected, 0) / company
            score -= dot(dot(types, score) / (types.sum(1) + TINY), types)
            product, total = answer_and_task_sums(votes, (shares * score[None]).T, score)
            loading = weights * (product - usual * total) / size
            return loading / (jnp.abs(loading).max() + TINY), score

        # Scaled up, the workers' differences have a part along every direction, at any size.
        spread = weights * (usual - jnp.sum(weights * usual) / (weights.sum() + TINY))
        first = weights + spread / (jnp.abs(spread).max() + 1e-4), jnp.zeros_like(company)
        steps = jnp.where(n_types > 1, self.settings.steps, 0)
        score = lax.fori_loop(0, steps, power_step, first)[1]
        score *= lax.rsqrt(jnp.sum(score**2) / self.n_tasks + TINY) * jnp.sign(jnp.sum(score**3))
        new = jax.nn.sigmoid(2 * score - jnp.log((n_types - 1).astype(score.dtype)))
        return (types * (1 - new)[None]).at[n_types - 1].set(new)

    def search(self, most: Array | int, *, is_forced: bool = False) -> Search:
        """Add types, up to `most`, while the evidence grows, or whatever it does if `is_forced`.

        Each fit begins from the effects of the one with a single type. If several types win, they
        are fitted once more with the anchor, which gives safer labels but blurs the types.
        """
        dtype, known = self.votes.dtype, self.hints.types
        places = jnp.arange(self.width, dtype=jnp.int32)[:, None]

        def stage(state: tuple) -> tuple:
            n_types, is_last, kept, first, best = state
            if known is None:
                types = _pick(is_last, kept, self.split(kept, jnp.where(is_last, 1, n_types)))
            else:
                is_open = (known < 0)[None] | (n_types == 1)
                types = ((places < n_types) & (is_open | (known[None] == places))).astype(dtype)
                types /= types.sum(0, keepdims=True).clip(min=1)
            anchor = jnp.where(is_last, self.settings.anchor, 0).astype(dtype)
            is_kept, best_so_far = is_last | is_forced, best.evidence.max()
            # By the Bayesian information criterion, for each further type.
            cost = (n_types - 1).astype(dtype) * jnp.log1p(self.n_tasks) / 2
            start = Posterior(
                jnp.where(self.tasks[None], types, 0),
                jnp.broadcast_to(self.start, (self.width, *self.start.shape)),
            )
            run = self.run(
                n_types, anchor, start, first, jnp.where(is_kept, -jnp.inf, best_so_far + cost)
            )
            found, evidence = run.parameters, run.likelihood - run.parameters.complexity - cost
            is_better = is_kept | (evidence > best_so_far)
            free = _pick(is_last, jax.tree.map(lambda both: both[1], best.rule), found.rule)
            new = _stack(found.rule, free), found.shares, run.posterior.types
            rule, shares, kept = _pick(is_better, new, (best.rule, best.shares, kept))
            evidence = jnp.where(is_last | (places[:, 0] != n_types - 1), best.evidence, evidence)
            more = n_types + 1 if known is None else jnp.maximum(n_types + 1, most)
            goes_on = is_better & ~is_last & (more <= most)
            last = jnp.where(is_last | (rule.n_types[0] == 1), 0, rule.n_types[0])
            # MacKay's estimate, without the guess that it starts from.
            squares = jnp.sum(found.effects.bias**2)
            variance = squares / (found.precisions[1] * (squares + self.settings.deviation**2))
            best = Search(rule, shares, jnp.where(n_types == 1, variance, best[2]), evidence)
            first = _pick(n_types == 1, found, first)
            return jnp.where(goes_on, more, last), ~goes_on, kept, first, best

        blank, types = self.blank(), jnp.zeros((self.width, self.votes.n_tasks), dtype)
        none = jnp.full(self.width, -jnp.inf, dtype)
        best = Search(_stack(blank.rule, blank.rule), blank.shares, jnp.zeros((), dtype), none)
        state = jnp.int32(1), jnp.array(False), types, blank, best
        return lax.while_loop(lambda state: state[0] > 0, stage, state)[-1]


def _stack(first: T, second: T) -> T:
    return jax.tree.map(lambda a, b: jnp.stack([a, b]), first, second)


def _pick(condition: Array, first: T, second: T) -> T:
    """By a branch, since a select for each array would be a kernel to compile."""
    return lax.cond(condition, lambda: first, lambda: second)
