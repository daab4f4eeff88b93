"""Wrong answers that attract: a worker knows the answer, or guesses as the task's guessers do.

Worker i knows with probability p[i]. On each task a guess is right with some chance φ, whose
log-odds are normal around those of a blind guess, and the wrong guesses follow a distribution
drawn from a flat Dirichlet. So guessers may agree on a wrong answer, and a minority who know can
still win. The Dirichlet is integrated out exactly, and φ by Gauss-Hermite quadrature.
"""

import dataclasses
import functools
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.special import gammaln
from jaxtyping import Array, Bool, Float

from jaxcrowd._methods.base import Skills
from jaxcrowd._methods.em import ROUNDS, TOLERANCE, EMMethod, Run, anchored, run_em
from jaxcrowd._methods.hints import Hints
from jaxcrowd._numerics import matmul, row_shares, safe_divide
from jaxcrowd._pytree import pytree
from jaxcrowd._spectral.groups import Group
from jaxcrowd._votes.layout import Layout
from jaxcrowd._votes.vote import to_scores

EASES, MASSES = np.polynomial.hermite_e.hermegauss(5)
PSEUDO_VOTES = 4  # with which each worker is drawn toward the crowd's mean
EDGE = 1e-3  # keeps a rate off 0 and 1, where its log-odds are infinite
CROWDED = 20  # votes per task, from which a minority can stand out, and gets a start of its own
CLEAR_LEAD = 1.0  # in log-likelihood per task, by which that start must win
POWER_STEPS, POWER_TOLERANCE = 20, 1e-3


class Lure(EMMethod):
    """`"lure"`: each worker knows the answer or guesses, and guessers favour the same answers.

    It suits questions with an answer key and several options, where the majority can fall for a
    distractor. It has no class bias, and its probabilities run high.

    Attributes:
        max_steps: the most rounds.
    """

    title = "the lure model"
    traits = EMMethod.traits.but(pads_classes=True)

    def learn(self, group: Group, hints: Hints) -> Skills:
        votes, tasks = group.votes, group.tasks
        weights = jnp.ones(votes.n_workers, votes.dtype)
        counts = class_tally(votes, weights)
        starts = hints.start(votes), _faction(votes, tasks, counts)
        run = fit_lures(votes, tasks, weights, counts, hints, starts, self.max_steps)
        return Skills(run.parameters, None, run.status)


def class_tally(votes: Layout, weights: Float[Array, " workers"]) -> Float[Array, "tasks classes"]:
    """The total weight of the workers who gave each answer."""
    tally = votes.tally(weights)
    if votes.n_classes == 2:
        tally = (votes.coverage(weights)[None] + jnp.concatenate([-tally, tally])) / 2
    return tally.T


def answer_sums(votes: Layout, values: Float[Array, "tasks classes"]) -> Float[Array, " workers"]:
    """The transpose of `class_tally`."""
    if votes.n_classes > 2:
        return votes.worker_tally(values.T)
    return (votes.worker_coverage(values.sum(1)) + votes.worker_tally(to_scores(values))) / 2


@pytree
class LureRule:
    knows: Float[Array, " workers"]
    weights: Float[Array, " workers"]  # each multiplies a worker's log-likelihood
    log_prior: Float[Array, " classes"]
    n_classes: Float[Array, ""]  # the user's, whatever pads or stands for them

    @property
    def luck(self) -> Float[Array, " eases"]:
        """The values of φ."""
        return jax.nn.sigmoid(EASES.astype(self.knows.dtype) - jnp.log(self.n_classes - 1))

    def crowding(self, counts: Float[Array, "tasks classes"]) -> tuple[Array, Array]:
        """By task and class: the votes against it, and ln P(their answers | they are wrong)."""
        others = self.n_classes - 1
        against = counts.sum(1, keepdims=True) - counts
        agreeing = gammaln(1 + counts)
        urn = gammaln(others + against) - gammaln(others)
        return against, agreeing.sum(1, keepdims=True) - agreeing - urn

    def log_joint(
        self, votes: Layout, crowding: tuple[Array, Array]
    ) -> Float[Array, "tasks classes eases"]:
        against, log_wrong = crowding
        # A right vote has the chance (1 - p)(p/(1 - p) + φ), and a wrong one (1 - p)(1 - φ).
        odds = self.knows / (1 - self.knows)
        right = jax.vmap(
            lambda luck: class_tally(votes, self.weights * jnp.log(odds + luck)), out_axes=2
        )(self.luck)
        guesses = votes.coverage(self.weights * jnp.log(1 - self.knows))
        by_class = log_wrong + self.log_prior[None] + guesses[:, None]
        log_mass = np.log(MASSES / MASSES.sum()).astype(odds.dtype)[None, None]
        wrong = against[..., None] * jnp.log(1 - self.luck)[None, None]
        return right + wrong + by_class[..., None] + log_mass

    def scores(self, votes: Layout) -> Float[Array, "rows tasks"]:
        crowding = self.crowding(class_tally(votes, self.weights))
        return to_scores(jax.nn.logsumexp(self.log_joint(votes, crowding), axis=2))

    def with_newcomer(self, shares: Array) -> Self:
        knows = jnp.append(self.knows, matmul(shares, self.knows))
        return dataclasses.replace(self, knows=knows, weights=jnp.append(self.weights, 1))


def fit_lures(
    votes: Layout,
    tasks: Bool[Array, " tasks"],
    weights: Float[Array, " workers"],
    counts: Float[Array, "tasks classes"],
    hints: Hints,
    starts: tuple[Float[Array, "tasks classes"], Float[Array, "tasks classes"]],
    max_rounds: int = ROUNDS,
    tolerance: float | Array = TOLERANCE,
    anchor: float | Array | None = None,
    rival: float | Array = -jnp.inf,
    clear_lead: float | Array = CLEAR_LEAD,
) -> Run:
    """Its parameters are a `LureRule`. `counts` is the `class_tally` of `weights`.

    The classes are taken as equally likely unless the user has a prior: an estimated one lets a
    lure that many tasks share become the commonest class. The `anchor` holds for the first start.
    The second is a minority's answers, and needs a clear lead over the first. It could follow a
    wrong camp, so it is tried only if the first is as far above a `rival` log-likelihood per vote.
    """
    sizes = hints.class_sizes(votes)
    n_votes = jnp.where(weights > 0, votes.worker_coverage(tasks), 0)
    knows = jnp.full_like(weights, 0.5)
    first = LureRule(knows, weights, hints.log_prior(sizes), jnp.maximum(sizes.sum(), 2))
    crowding, shares = first.crowding(counts), row_shares(counts)

    def maximise(is_first: Array, posterior: Array, rule: LureRule) -> LureRule:
        if anchor is not None:
            posterior = anchored(posterior, shares, jnp.where(is_first, anchor, 0))
        right = jax.vmap(lambda part: answer_sums(votes, part), in_axes=2)(posterior)
        p = rule.knows[None]
        known = jnp.sum(right * p / (p + (1 - p) * rule.luck[:, None]), axis=0)
        known = jnp.where(weights > 0, known, 0)
        usual = safe_divide(known.sum(), n_votes.sum())
        knows = (known + PSEUDO_VOTES * usual) / (n_votes + PSEUDO_VOTES)
        return dataclasses.replace(rule, knows=jnp.clip(knows, EDGE, 1 - EDGE))

    def joint(rule: LureRule) -> Array:
        return rule.log_joint(votes, crowding)

    per_task = safe_divide(n_votes.sum(), jnp.sum(tasks & (counts.max(1) > 0)).astype(votes.dtype))
    both = jnp.stack(starts)

    def run_from(number: Array | int, is_wanted: Array | bool = True) -> Run:
        start = both[number][..., None] * (MASSES / MASSES.sum()).astype(votes.dtype)[None, None]
        step = functools.partial(maximise, jnp.equal(number, 0))
        until = jnp.where((number == 0) | is_wanted, tolerance, jnp.inf)
        return run_em(votes, tasks, start, step, joint, hints, max_rounds, until, first)

    def keep_better(number: Array, best: Run) -> Run:
        is_best = (best.likelihood - rival) * per_task > clear_lead
        run = run_from(number, is_best & (per_task >= CROWDED))
        lead = (run.likelihood - best.likelihood) * per_task
        wins = (number == 0) | ((run.rounds > 0) & (lead > clear_lead))
        return lax.cond(wins, lambda: run, lambda: best)

    shapes = (*counts.shape, len(EASES)), max(max_rounds, 1)
    posterior, history = (jnp.zeros(shape, votes.dtype) for shape in shapes)
    blank = Run(first, posterior, history, jnp.int32(0), jnp.array(False))
    return lax.fori_loop(0, len(starts), keep_better, blank)


def _faction(
    votes: Layout, tasks: Bool[Array, " tasks"], counts: Float[Array, "tasks classes"]
) -> Float[Array, "tasks classes"]:
    """The vote shares of the few who agree beyond what each task's shares explain.

    They lead the top eigenvector of the residuals' products. From the shares of all, EM can
    settle on the lures.
    """
    weights, counts = jnp.ones(votes.n_workers, votes.dtype), jnp.where(tasks[:, None], counts, 0)
    shares = row_shares(counts)
    wanted = counts.sum() >= CROWDED * shares.sum() - 0.5

    def step(state: tuple) -> tuple:
        steps, _, last, sides = state
        residual = sides - jnp.sum(shares * sides, axis=1, keepdims=True)
        loading = answer_sums(votes, residual)
        loading = safe_divide(loading, jnp.abs(loading).max())
        tally = jnp.where(tasks[:, None], class_tally(votes, loading), 0)
        goes_on = (steps + 1 < POWER_STEPS) & (jnp.abs(loading - last).max() > POWER_TOLERANCE)
        return steps + 1, goes_on, loading, tally - shares * tally.sum(1, keepdims=True)

    loading = lax.while_loop(lambda state: state[1], step, (0, wanted, weights, shares))[2]
    return row_shares(
        class_tally(votes, jnp.maximum(loading * jnp.sign(jnp.sum(loading**3)), 0) ** 2)
    )
