"""What `auto` keeps, and how it turns the opinions of its models into probabilities."""

import dataclasses
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxcrowd._methods.auto.gold import Features, GoldLayer
from jaxcrowd._methods.auto.rows import Rows, rows_of
from jaxcrowd._methods.auto.typed import TypedRule
from jaxcrowd._methods.auto.voters import TINY
from jaxcrowd._methods.hints import IMPOSSIBLE, Hints
from jaxcrowd._methods.lure import LureRule, class_tally
from jaxcrowd._numerics import matmul
from jaxcrowd._pytree import pytree
from jaxcrowd._votes.layout import Layout
from jaxcrowd._votes.vote import to_scores

Chances = Float[Array, "classes tasks"]


class Opinions(NamedTuple):
    models: Float[Array, "2 classes tasks"]  # the confusion model's posterior and the lure model's
    counts: Chances  # of all the votes that count
    modelled: Float[Array, " tasks"]  # the models' say: 0 where half the votes are abstainers'
    types: Int[Array, " tasks"]
    sizes: Float[Array, "classes 1"]  # as in `Hints.class_sizes`

    @property
    def shares(self) -> Chances:
        return self.counts / (self.counts.sum(0, keepdims=True) + TINY)


@pytree
class Pool:
    weights: Float[Array, " workers"]
    abstainers: Bool[Array, " workers"]
    typed: TypedRule  # two fits: one for the labels, and one for the types
    knows: Float[Array, " workers"] | None  # the lure model's skills
    lure_share: Float[Array, ""]
    prior: Float[Array, " rows"]  # the confusion model's
    given_prior: Float[Array, " classes"] | None  # the log of the user's, which replaces it
    class_shares: Float[Array, " rows"]
    blind_shares: Float[Array, " rows"]  # for votes that agree only by chance
    temperature: Float[Array, ""]
    hedge: Float[Array, ""]  # the weight of the vote shares
    signal: Float[Array, ""]  # the chance that the workers agree by more than luck
    shared_mistake: Float[Array, ""]
    layer: GoldLayer | None = None

    def opinions(self, rows: Rows, hints: Hints, modelled: Chances) -> Opinions:
        """`modelled` is the tally of `weights`."""
        votes, sizes = rows.votes, rows.columns[:, 0]
        voters = jnp.stack([self.abstainers, jnp.ones_like(self.abstainers)]).astype(sizes.dtype)
        plain, every = jax.vmap(lambda voter: class_tally(votes, voter).T)(voters)
        counts = modelled + plain
        total = counts.sum(0, keepdims=True)
        say = jnp.sum(modelled - plain, 0).clip(min=0) / (total[0] + TINY)

        log_prior = jnp.log(rows.shares(self.prior) + TINY)
        log_prior = log_prior if self.given_prior is None else self.given_prior[:, None]

        def read(rule: TypedRule) -> tuple[Array, Array]:
            spare = jnp.zeros((len(rule.skill), *modelled.shape), modelled.dtype)
            fixed = jax.lax.stop_gradient(log_prior)
            found, _ = rule.posterior(rows, self.weights, modelled, fixed, hints.types, spare)
            classes = jnp.sum(found.types[:, None] * found.classes, 0)
            if self.given_prior is not None:
                # A factor of 1 carries the prior's gradient, which the loop over types cannot.
                classes *= jnp.exp(log_prior - fixed)
                classes /= classes.sum(0, keepdims=True)
            return classes, jnp.argmax(found.types, 0)

        by_class, by_type = jax.lax.map(read, self.typed)
        models, types = [by_class[0]], by_type[1].astype(jnp.int32)
        if self.knows is not None:
            rule = LureRule(self.knows, self.weights, self._prior(sizes), sizes.sum().clip(min=2))
            joint = rule.log_joint(votes, rule.crowding(modelled.T)).T
            joint = jnp.where(sizes[None, :, None] > 0, joint, IMPOSSIBLE)
            models.append(jax.nn.softmax(joint, axis=(0, 1)).sum(0))
        types = types if hints.types is None else jnp.where(hints.types >= 0, hints.types, types)
        # Two classes that are padded to more have no lure model either.
        both = jnp.stack([models[0], jnp.where(self.lure_share > 0, models[-1], models[0])])
        return Opinions(both, jnp.where(total > 0, counts, every), say, types, sizes[:, None])

    def _prior(self, sizes: Array) -> Float[Array, " classes"]:
        """The log of the user's prior, or else of an even one."""
        return jnp.log(sizes / sizes.sum() + TINY) if self.given_prior is None else self.given_prior

    def blend(self, opinions: Opinions) -> Chances:
        return opinions.models[0] + self.lure_share * (opinions.models[1] - opinions.models[0])

    def majority(self, rows: Rows, opinions: Opinions) -> Chances:
        """Smoothed vote shares, whose ties only the user's prior breaks."""
        counts, sizes = opinions.counts, opinions.sizes
        is_chosen = counts > 1e-4
        others = jnp.where(is_chosen, 0, rows.shares(self.class_shares)) / (
            counts.sum(0, keepdims=True) + 1
        )
        chosen = jnp.where(is_chosen, counts + jnp.exp(self._prior(sizes[:, 0]))[:, None], 0)
        left = 1 - others.sum(0, keepdims=True)
        return others + chosen * left / (chosen.sum(0, keepdims=True) + TINY)

    def hedged(self, opinions: Opinions, majority: Chances) -> Chances:
        """The models' blend, tempered, and mixed with the vote shares.

        A class's deficit in log-odds counts in full until it has made up for the number of rivals.
        """
        sizes = opinions.sizes
        logs = jnp.log(self.blend(opinions) / sizes.clip(min=1) + 1e-30)
        deficit = logs.max(0, keepdims=True) - logs
        plain = jnp.minimum(deficit, jnp.log((sizes.sum() - 1).clip(min=1)))
        odds = sizes * jnp.exp(-plain - (deficit - plain) / self.temperature)
        tempered = odds / odds.sum(0, keepdims=True)
        return tempered + self.hedge * (majority - tempered)

    def features(self, rows: Rows, opinions: Opinions) -> Features:
        """The log-probabilities from the votes alone, and what gold may correct them by."""
        sizes, majority = opinions.sizes, self.majority(rows, opinions)
        chances = self.hedged(opinions, majority)
        # Where the votes mislead, a task could be of any class. That keeps each class's share.
        chances += self.shared_mistake * (rows.shares(self.class_shares) - chances)
        chances += (1 - self.signal) * (rows.shares(self.blind_shares) - chances)
        chances = majority + opinions.modelled[None] * (chances - majority)
        answered = opinions.counts.sum(0, keepdims=True) > 0
        chances = jnp.where(answered, chances, jnp.exp(self._prior(sizes[:, 0]))[:, None])

        each = jnp.stack([chances, majority, *((opinions.models + majority[None]) / 2)])
        logs = jnp.log(each.clip(min=1e-30))
        base = jnp.where(sizes > 0, logs[0], IMPOSSIBLE)
        logs = jnp.where(sizes[None] > 0, logs - jnp.log(sizes.clip(min=1))[None], 0)
        context = jnp.zeros((0, base.shape[1]), base.dtype)
        if rows.are_classes:
            departure = opinions.shares - sizes / sizes.sum()
            context = jnp.concatenate([jnp.ones_like(base[:1]), departure])
        return Features(base.T, logs.T, context.T)

    def scores(self, votes: Layout, features: Features, hints: Hints) -> Float[Array, "rows tasks"]:
        logits = features.base
        if self.layer is not None:
            logits += self.layer.shift(votes, features)
        if self.given_prior is not None and hints.task_log_priors() is not None:
            logits -= self.given_prior[None]  # The fit puts each task's own prior in its place.
        return to_scores(logits)

    def predict(
        self, votes: Layout, hints: Hints
    ) -> tuple[Float[Array, "rows tasks"], Int[Array, " tasks"]]:
        rows = rows_of(votes, hints, len(self.prior))
        opinions = self.opinions(rows, hints, class_tally(votes, self.weights).T)
        features = self.features(rows, opinions)
        return self.scores(votes, features, hints), opinions.types

    def with_newcomer(self, shares: Array) -> Self:
        return dataclasses.replace(
            self,
            weights=jnp.append(self.weights, 1),
            abstainers=jnp.append(self.abstainers, False),
            typed=self.typed.with_newcomer(shares),
            knows=None
            if self.knows is None
            else jnp.append(self.knows, matmul(shares, self.knows)),
            layer=self.layer and self.layer.with_newcomer(shares),
        )
