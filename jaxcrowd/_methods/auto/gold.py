"""The gold layer: a logistic regression on the gold tasks, around what the votes alone say.

Pinned inside EM, a hundred true labels are outweighed by thousands of other tasks. Here they alone
decide how far to move. Every coefficient has a normal prior at 0, where the layer changes nothing.
"""

import dataclasses
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxcrowd._methods.auto.settings import Settings
from jaxcrowd._methods.hints import IMPOSSIBLE, Hints
from jaxcrowd._methods.lure import answer_sums, class_tally
from jaxcrowd._numerics import einsum, matmul, row_shares, safe_divide
from jaxcrowd._pytree import pytree
from jaxcrowd._votes.layout import Layout

MAX_STEPS, TOLERANCE = 200, 1e-3
LONGEST_STEP = 2.0  # in log-odds, since Newton's step overshoots where a softmax is flat
FOLDS = 10


class Features(NamedTuple):
    base: Float[Array, "tasks classes"]  # the log-probabilities without gold
    opinions: Float[Array, "tasks classes opinions"]  # the models' log-probabilities
    context: Float[Array, "tasks context"]  # such as a constant and the vote shares


@pytree
class GoldLayer:
    opinions: Float[Array, " opinions"]
    context: Float[Array, "context classes"]
    workers: Float[Array, " workers"]

    def shift(self, votes: Layout, features: Features) -> Float[Array, "tasks classes"]:
        """What it adds to the log-probabilities."""
        return (
            jnp.sum(features.opinions * self.opinions[None, None], axis=2)
            + (matmul(features.context, self.context) if len(self.context) else 0)
            + class_tally(votes, self.workers)
        )

    def with_newcomer(self, shares: Array) -> Self:
        workers = jnp.append(self.workers, matmul(shares, self.workers))
        return dataclasses.replace(self, workers=workers)


def cross_fit(
    votes: Layout, features: Features, answered: Array, hints: Hints, settings: Settings
) -> tuple[GoldLayer, Float[Array, "gold classes"] | None]:
    """The layer. For `hints.gold_tasks`, also log-probabilities by layers that never saw them."""
    gold, apart = jnp.asarray(hints.gold), hints.gold_tasks
    weights = row_shares(answered[None].astype(votes.dtype))[0]
    chances = jnp.exp(features.base)
    usual = jnp.sum(weights[:, None] * chances, 0), jnp.sum(weights * chances.max(1))
    if apart is None:
        return fit_layer(votes, features, gold, usual, settings), None
    votes, features = apart.votes, jax.tree.map(lambda array: array[apart.tasks], features)
    gold = jnp.where(apart.tasks >= 0, gold[apart.tasks], -1)
    fold = jnp.arange(len(gold)) % FOLDS

    def without(left_out: Array, state: tuple[GoldLayer, Array]) -> tuple[GoldLayer, Array]:
        layer = fit_layer(votes, features, jnp.where(fold == left_out, -1, gold), usual, settings)
        logits = features.base + layer.shift(votes, features)
        return layer, jnp.where(fold[:, None] == left_out, logits, state[1])

    shapes = features.opinions.shape[2], (features.context.shape[1], votes.n_classes)
    blank = GoldLayer(*(jnp.zeros(shape, votes.dtype) for shape in (*shapes, votes.n_workers)))
    rounds = jnp.where(jnp.any(gold >= 0), FOLDS + 1, 0)  # the last leaves nothing out
    layer, logits = lax.fori_loop(0, rounds, without, (blank, features.base))
    return layer, jax.nn.log_softmax(logits)


def fit_layer(
    votes: Layout,
    features: Features,
    gold: Int[Array, " tasks"],
    usual: tuple[Float[Array, " classes"], Float[Array, ""]],
    settings: Settings,
) -> GoldLayer:
    """The posterior's mode, by conjugate gradients, shrunk by the part of its gain that is luck.

    `usual` has the classes' shares and the mean confidence, over all the tasks.
    """
    scale, dtype, known = settings.gold_deviation, votes.dtype, (gold >= 0)[:, None]
    truth = jax.nn.one_hot(gold, votes.n_classes, dtype=dtype)
    n_gold = truth.sum()
    per_task = safe_divide(jnp.sum(truth * votes.votes_per_task()[:, None]), n_gold)
    ends = features.opinions.shape[2], -votes.n_workers

    def layer(z: Array) -> GoldLayer:
        """From coefficients whose prior is the standard normal."""
        opinions, context, workers = jnp.split(z, (ends[0], len(z) + ends[1]))
        context = context.reshape(-1, votes.n_classes)
        return GoldLayer(settings.gold_opinion * opinions, scale * context, worker_scale * workers)

    def gradient(z: Array, chance: Array) -> Array:
        residual = chance - truth
        opinions = jnp.sum(features.opinions * residual[..., None], axis=(0, 1))
        context = einsum("jc,jk->ck", features.context, residual).ravel()
        workers = worker_scale * answer_sums(votes, residual)
        return z + jnp.concatenate([settings.gold_opinion * opinions, scale * context, workers])

    def step(state: tuple) -> tuple:
        steps, z, logits, last_slope, direction = state
        chance = jnp.where(known, jax.nn.softmax(logits), 0)
        slope = gradient(z, chance)
        turn = safe_divide(jnp.sum(slope * (slope - last_slope)), jnp.sum(last_slope**2))
        direction = jnp.maximum(turn, 0) * direction - slope
        change = jnp.where(known, layer(direction).shift(votes, features), 0)
        change -= jnp.sum(chance * change, axis=1, keepdims=True)
        curvature = jnp.sum(direction**2) + jnp.sum(chance * change**2)
        longest = LONGEST_STEP / jnp.abs(change).max().clip(min=1e-12)
        size = jnp.clip(safe_divide(-jnp.sum(slope * direction), curvature), -longest, longest)
        return steps + 1, z + size * direction, logits + size * change, slope, direction

    def unsettled(state: tuple) -> Array:
        return (state[0] == 0) | ((state[0] < MAX_STEPS) & (jnp.abs(state[3]).max() > TOLERANCE))

    worker_scale = scale / jnp.sqrt(per_task.clip(min=1))  # so a task's workers have it together
    zero = jnp.zeros(ends[0] + features.context.shape[1] * votes.n_classes - ends[1], dtype)
    sampled = _sampled(truth, features.base, settings.gold_shortage * usual[0])
    logits = jnp.where(sampled[None], features.base, IMPOSSIBLE)
    _, z, fitted, *_ = lax.while_loop(unsettled, step, (0, zero, logits, zero, zero))
    before, after = jax.nn.log_softmax(jnp.stack([logits, fitted]))
    gain = jnp.where(truth > 0, after - before, 0).sum() - jnp.sum(z**2) / 2
    kept = 1 - settings.gold_luck / gain.clip(min=settings.gold_luck + 1e-9)
    return layer(z * kept * _trust(truth, features.base, usual[1], settings.gold_picked))


def _trust(truth: Array, base: Array, usual_confidence: Array, plainly: Array) -> Float[Array, ""]:
    """Under 1 if the gold looks like corrections: tasks that are plainly doubtful, and mislabelled.

    From those the layer would learn to reverse the labels of all the other tasks.
    """
    known, confidence = truth.sum(1), jnp.exp(base.max(1))
    gap = known * (usual_confidence - confidence)
    n_gold, total = known.sum().clip(min=1), gap.sum()
    is_picked = total > plainly * jnp.sqrt((jnp.sum(gap**2) - total**2 / n_gold).clip(min=0) + 1e-2)
    right = jnp.where(base > base.max(1, keepdims=True) - 1e-4, truth, 0).sum() / n_gold
    return jnp.where(is_picked, (2 * right).clip(max=1), 1)


def _sampled(
    truth: Float[Array, "tasks classes"],
    base: Float[Array, "tasks classes"],
    least_shares: Float[Array, " classes"],
) -> Bool[Array, " classes"]:
    """The classes whose absence from the gold means something.

    If the votes, too, say that the gold tasks are short of a class, then whoever picked them left
    it out, and the layer must not learn that it is rare.
    """
    expected = jnp.sum(truth.sum(1, keepdims=True) * jnp.exp(base), axis=0)
    return (truth.sum(0) > 0) | (expected >= truth.sum() * least_shares)
