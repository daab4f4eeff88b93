"""What a user knows beside the votes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxcrowd._checks import as_array, check_key, check_shape
from jaxcrowd._errors import InputError
from jaxcrowd._numerics import row_shares, safe_divide
from jaxcrowd._votes.layout import Layout
from jaxcrowd._votes.vote import to_scores

CERTAIN = 40.0  # log-odds whose probability rounds to 1, even in float64
FLOOR = 1e-10
IMPOSSIBLE = -1e30  # stands for ln 0, whose sums have no gradient


class GoldTasks(NamedTuple):
    """The gold tasks' votes, apart from the others."""

    votes: Layout
    tasks: Int[Array, " gold"]  # their places among all the tasks, and -1 for padding


class Hints(NamedTuple):
    """What the user knows or asks for, beside the votes. Each field may be None.

    Attributes:
        gold: known classes, and -1 where unknown. The fit keeps them, whatever the method says.
        class_prior: the classes' shares, or a row of them for each task. A method's scores leave
            such rows out: the fit adds them, and so does each round of EM.
        warm_start: probabilities to begin from.
        key: for random draws.
        classes: a mask of the real classes, where the rest pad.
        types: known types, and -1 where unknown.
        others: if set, each task numbers its own answers from 1, and class 0 stands for this many
            classes that none of its workers chose.
        shortlist: with `others`, the user's class that each of those numbers stands for, or -1.
        gold_tasks: the gold tasks' votes again, which spares a method passes over all the others.
        n_vectors: how many eigenvectors to cluster the tasks by.
        clustering_workers: a mask of the workers who cluster the tasks, while the others label.
        features: numbers by task, and NaN where they are unknown.
        predictions: a model's probabilities, and a row of zeros where they are unknown.
    """

    gold: Int[Array, " tasks"] | None = None
    class_prior: Float[Array, "*tasks classes"] | None = None
    warm_start: Float[Array, "tasks classes"] | None = None
    key: PRNGKeyArray | None = None
    classes: Bool[Array, " classes"] | None = None
    types: Int[Array, " tasks"] | None = None
    others: Float[Array, ""] | None = None
    shortlist: Int[Array, "tasks classes"] | None = None
    gold_tasks: GoldTasks | None = None
    n_vectors: int | None = None
    clustering_workers: Bool[Array, " workers"] | None = None
    features: Float[Array, "tasks features"] | None = None
    predictions: Float[Array, "tasks classes"] | None = None

    def class_sizes(self, votes: Layout) -> Float[Array, " classes"]:
        """How many of the user's classes each class stands for: 0 if it pads."""
        real = jnp.ones(votes.n_classes, bool) if self.classes is None else self.classes
        sizes = real.astype(votes.dtype)
        return sizes if self.others is None else sizes.at[0].set(self.others.astype(votes.dtype))

    def needed_key(self, why: str) -> PRNGKeyArray:
        if self.key is None:
            raise InputError(f"{why} Pass key=jax.random.key(0).")
        return check_key(self.key)

    def pin_probabilities(self, probabilities: Array) -> Float[Array, "tasks classes"]:
        if self.gold is None:
            return probabilities
        known = jax.nn.one_hot(self.gold, probabilities.shape[1], dtype=probabilities.dtype)
        return jnp.where(self.gold[:, None] >= 0, known, probabilities)

    def pin_logits(self, logits: Array) -> Float[Array, "tasks classes ..."]:
        """Add each task's prior. Rule out padded classes, and a gold task's other classes."""
        if (log_priors := self.task_log_priors()) is not None:
            logits += jnp.expand_dims(log_priors.astype(logits.dtype), range(2, logits.ndim))
        if self.gold is None and self.classes is None:
            return logits
        allowed = True if self.classes is None else self.classes[None]
        if self.gold is not None:
            gold, classes = self.gold[:, None], jnp.arange(logits.shape[1], dtype=self.gold.dtype)
            allowed &= (gold < 0) | (gold == classes[None])
        return jnp.where(jnp.expand_dims(allowed, range(2, logits.ndim)), logits, -jnp.inf)

    def pin_scores(self, scores: Array) -> Float[Array, "rows tasks"]:
        """The same for a method's or a predictor's scores, which leave each task's prior out."""
        if (log_priors := self.task_log_priors()) is not None:
            scores += to_scores(log_priors.astype(scores.dtype))
        if self.gold is not None:
            known = jax.nn.one_hot(self.gold, max(len(scores), 2), dtype=scores.dtype)
            scores = jnp.where(self.gold[None] >= 0, CERTAIN * to_scores(known), scores)
        if self.classes is not None and len(scores) > 1:
            scores = jnp.where(self.classes[:, None], scores, IMPOSSIBLE)
        return scores

    def start(self, votes: Layout) -> Float[Array, "tasks classes"]:
        """Where EM begins: the warm start, or else the vote shares."""
        counts = votes.class_counts() if self.warm_start is None else self.warm_start
        even = row_shares(self.class_sizes(votes)[None])
        return self.pin_probabilities(safe_divide(counts, counts.sum(1, keepdims=True), even))

    def log_prior(self, class_totals: Float[Array, " classes"]) -> Float[Array, " classes"]:
        """The prior that all tasks share: the user's, or else the shares of `class_totals`.

        It is even if each task has its own, since `pin_logits` and `pin_scores` add those.
        """
        if self.class_prior is None:
            return log_shares(class_totals)
        if self.class_prior.ndim == 1:
            return log_shares(self.class_prior)
        return log_shares(jnp.ones(self.class_prior.shape[1], self.class_prior.dtype))

    def task_log_priors(self) -> Float[Array, "tasks classes"] | None:
        """Each task's prior over the even one, if it has its own. A row of zeros is even."""
        if self.class_prior is None or self.class_prior.ndim == 1:
            return None
        log_priors = log_shares(self.class_prior)
        return log_priors - jax.lax.stop_gradient(log_priors.max(1, keepdims=True))

    def prior_scores(self, n_classes: int, dtype: jnp.dtype) -> Float[Array, " rows"]:
        """What the user's prior adds to the scores of a weighted vote."""
        if self.class_prior is None:
            return jnp.zeros(1 if n_classes == 2 else n_classes, dtype)
        log_prior = self.log_prior(jnp.ones(n_classes, dtype)).astype(dtype)
        return to_scores((log_prior - log_prior.max())[None])[:, 0]


def log_shares(totals: Array) -> Array:
    """The logarithm of each entry's share of the last axis, floored."""
    return jnp.log(jnp.maximum(safe_divide(totals, totals.sum(-1, keepdims=True)), FLOOR))


def check_hints(
    votes: Layout, gold: Array | None, class_prior: ArrayLike | None, warm_start: ArrayLike | None
) -> tuple[Hints, Bool[Array, ""]]:
    """The hints, with impossible values dropped, and whether there were any."""
    invalid = jnp.array(False)

    def weights(name: str, value: ArrayLike | None, **axes: int) -> Array | None:
        nonlocal invalid
        if value is None:
            return None
        array = check_shape(name, value, **axes).astype(votes.dtype)
        valid = jnp.isfinite(array) & (array >= 0)
        invalid |= ~valid.all() | ~jnp.any(array > 0)
        return jnp.where(valid, array, 0)

    if class_prior is not None:
        by_task = {"tasks": votes.n_tasks} if as_array("class_prior", class_prior).ndim > 1 else {}
        class_prior = weights("class_prior", class_prior, **by_task, classes=votes.n_classes)
        invalid |= ~jnp.any(class_prior > 0, axis=-1).all()  # type: ignore[operator]
    warm_start = weights("warm_start", warm_start, tasks=votes.n_tasks, classes=votes.n_classes)
    if gold is not None:
        gold = check_shape("gold", gold, tasks=votes.n_tasks)
        valid = (gold >= -1) & (gold < votes.n_classes)
        invalid |= ~valid.all()
        gold = jnp.where(valid, gold, -1)
    return Hints(gold, class_prior, warm_start), invalid
