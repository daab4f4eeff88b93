"""The default method: who counts, two models of the votes, their probabilities, and the gold."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jaxcrowd._methods.auto.describe import Details, describe
from jaxcrowd._methods.auto.gold import cross_fit
from jaxcrowd._methods.auto.pool import Opinions, Pool
from jaxcrowd._methods.auto.rows import Rows, rows_of
from jaxcrowd._methods.auto.settings import Settings
from jaxcrowd._methods.auto.typed import Search, TypedModel
from jaxcrowd._methods.auto.voters import TINY, Survey, dot, survey
from jaxcrowd._methods.base import Iterative, Outcome, Traits, method_options
from jaxcrowd._methods.hints import Hints, log_shares
from jaxcrowd._methods.lure import class_tally, fit_lures
from jaxcrowd._methods.outcome import Description
from jaxcrowd._numerics import matmul, row_shares
from jaxcrowd._spectral.groups import Groups, rename
from jaxcrowd._votes.layout import Layout

MOST_TYPES = 5
# The limits of memory and time. Tasks have a column for every class, and classes a row each in the
# tables by worker: always up to the first number, never past the second, and in between up to this
# many cells.
FEW_CLASSES, MOST_CLASSES, MOST_CELLS = 32, 256, 2**24


@method_options
class Auto(Iterative):
    """`"auto"`: a confusion model with task types and the lure model, weighed by their evidence.

    Copies share one vote, labelling functions count as plain votes, and the probabilities leave
    room for mistakes that workers share. Gold labels recalibrate them and correct shared bias.
    Without `n_types` it finds up to five types. In `jaxcrowd.fit`, whose shapes cannot depend on
    the votes, the reliabilities of the unused ones are 0. A class prior replaces the estimated
    shares of the classes once the workers' skills have been learnt.

    Attributes:
        ordinal: whether the classes are grades in order, so that near misses are likelier.
        max_steps: the most rounds of EM for each model.
    """

    ordinal: bool = False
    max_steps: int = 40

    title = "a model chosen from the votes"

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        return Traits(
            n_types=None,
            finds_types=True,
            infers_types=True,
            uses_start=True,
            maximises_likelihood=True,
            differentiable=False,
            cross_fits=True,
            may_lose=False,
            pads_classes=True,
            ordinal=bool(self.ordinal),
        )

    def takes_shortlist(self, n_tasks: int, n_classes: int) -> bool:
        is_large = n_classes > FEW_CLASSES and n_tasks * n_classes > MOST_CELLS
        return not self.ordinal and (is_large or n_classes > MOST_CLASSES)

    def label(self, votes: Layout, n_types: int | None, hints: Hints) -> Outcome:
        return fit_auto(self, votes, n_types, hints, Settings())

    def describe(self, predictor: Any, details: Any, hints: Hints) -> Description:
        return describe(predictor, details, hints)


def fit_auto(
    method: Auto, votes: Layout, n_types: int | None, hints: Hints, settings: Settings
) -> Outcome:
    model = _typed_model(method, votes, n_types or MOST_TYPES, hints, settings)
    search = _search(model, n_types)
    pool = _pool(model, search, hints)
    opinions = pool.opinions(model.rows, hints, model.counts)
    pool, types = _easiest_first(_with_shares(pool, model.rows, opinions), opinions, hints)
    features, held_out = pool.features(model.rows, opinions), None
    if hints.gold is not None:
        answered = opinions.counts.sum(0) > 0
        layer, held_out = cross_fit(votes, lax.stop_gradient(features), answered, hints, settings)
        pool = dataclasses.replace(pool, layer=layer)

    leads = features.base.max(1)[None] - features.base.T < 1e-4
    overturned = jnp.where(leads, opinions.counts, 0).max(0) < opinions.counts.max(0) - 1e-4
    details = Details(
        search.evidence,
        overturned.sum().astype(votes.dtype) / model.n_tasks,
        model.survey.n_votes > 0,
        types.max() + 1,
        jnp.int32(n_types or 0),
    )
    groups, scores = Groups(votes, types, model.width), pool.scores(votes, features, hints)
    return Outcome(scores, groups, None, 0, pool, True, held_out, details)


def type_evidence(votes: Layout, max_types: int) -> Float[Array, " types"]:
    """The log evidence for 1, 2, ... types, as `Auto` finds it."""
    return _search(_typed_model(Auto(), votes, max_types, Hints(), Settings()), None).evidence


def _typed_model(
    method: Auto, votes: Layout, width: int, hints: Hints, settings: Settings
) -> TypedModel:
    n_rows = min(max(FEW_CLASSES, MOST_CELLS // votes.n_workers), MOST_CLASSES)
    if hints.shortlist is None and (method.ordinal or votes.n_classes < n_rows):
        n_rows = votes.n_classes
    rows, blind = rows_of(votes, hints, n_rows), hints._replace(gold=None, class_prior=None)
    voters = survey(rows, settings)
    return TypedModel(rows, voters, blind, settings, width, method.max_steps, method.ordinal)


def _search(model: TypedModel, n_types: int | None) -> Search:
    if n_types:
        return model.search(n_types, is_forced=True)
    # Fewer than three workers, or none who disagree, say nothing of types.
    is_disputed = jnp.any(model.counts.max(0) < model.company - 1e-4)
    return model.search(
        jnp.where((jnp.sum(model.survey.weights > 0) > 2) & is_disputed, model.width, 1)
    )


def _pool(model: TypedModel, search: Search, hints: Hints) -> Pool:
    """Both models, and how far to believe them."""
    settings, voters, sizes = model.settings, model.survey, model.rows.sizes
    knows, lure_share = _lures(model, search)
    # Honest workers and liars may agree by chance on the whole, and yet show the truth.
    gain = search.evidence.max() - _blind_likelihood(voters)
    signal = jax.nn.sigmoid(jnp.logaddexp(voters.log_odds, gain))

    # Gini's impurity over its largest value: 1 for even classes, and near 0 if one dominates.
    each = search.shares / sizes.clip(min=1)
    evenness = (1 - jnp.sum(search.shares * each)) / (1 - 1 / sizes.sum().clip(min=2))
    # It takes three votes to tell a common class from a bias toward it.
    thin = jnp.sum(model.tasks & (model.company < 2.5)).astype(sizes.dtype) / model.n_tasks
    prior = sizes * each ** (1 - thin * (settings.even_prior * evenness).clip(max=1))
    # Workers who differ in bias may not mean the same classes. Doubt would blur a rare class.
    doubt = evenness**2 * search.bias_variance / (search.bias_variance + settings.bias_variance)
    return Pool(
        weights=voters.weights,
        abstainers=voters.abstainers,
        typed=search.rule,
        knows=knows,
        lure_share=lure_share,
        prior=prior,
        given_prior=_mean_prior(hints, model.tasks, sizes.dtype),
        class_shares=search.shares,
        # Without a signal, nearly even shares are noise, which must not decide the labels.
        blind_shares=search.shares + evenness**2 * (sizes / sizes.sum() - search.shares),
        temperature=1 + settings.tempering * doubt,
        hedge=settings.hedge * doubt,
        signal=signal,
        shared_mistake=settings.shared_mistake * evenness,
    )


def _lures(model: TypedModel, search: Search) -> tuple[Array | None, Float[Array, ""]]:
    """The lure model's skills, and its weight beside the confusion model."""
    votes, voters, settings = model.votes, model.survey, model.settings
    # With two classes there is one wrong answer, and on a scale the lure is the next grade.
    if votes.n_classes == 2 or model.ordinal:
        return None, jnp.zeros((), votes.dtype)
    has_lures, evidence = model.rows.sizes.sum() > 2, search.evidence.max()  # Classes may pad.
    n_votes = jnp.where(model.tasks, votes.votes_per_task(), 0).sum() + TINY  # `run_em`'s unit
    tolerance = settings.tolerance * model.n_tasks / n_votes
    # The second start is the minority's answers, and the vote shares on the tasks that it left out.
    starts = model.start.T, row_shares(class_tally(votes, voters.faction) + model.shares.T)
    # A worker's one skill stands for all the types, and each of them adds to the anchor.
    odds = search.rule.n_types[0].astype(votes.dtype) * settings.anchor / (1 - settings.anchor)
    run = fit_lures(
        *(votes, model.tasks, voters.weights, model.counts.T, model.hints, starts, model.rounds),
        tolerance=jnp.where(has_lures, tolerance, jnp.inf),
        anchor=odds / (1 + odds),
        rival=evidence / n_votes,
        clear_lead=settings.clear_lead,
    )
    lead = (run.likelihood * n_votes - evidence) / model.n_tasks
    share = jnp.where(has_lures, jax.nn.sigmoid(settings.evidence_tasks * lead), 0)
    return run.parameters.knows, share


def _blind_likelihood(voters: Survey) -> Float[Array, ""]:
    """Its log, if each worker draws answers at their own rates, whatever the task."""
    rates = voters.answers / (voters.variety[:, None] * voters.n_votes[None] + TINY)
    return jnp.sum(voters.weights[None] * voters.answers * jnp.log(rates + TINY))


def _mean_prior(hints: Hints, tasks: Array, dtype: Any) -> Float[Array, " classes"] | None:
    """The log of the user's prior. If each task has its own, their mean stands for them."""
    if (prior := hints.class_prior) is None:
        return None
    if prior.ndim == 2:
        prior = matmul(tasks.astype(prior.dtype), row_shares(prior)) + 1e-6
    return log_shares(prior).astype(dtype)


def _with_shares(pool: Pool, rows: Rows, opinions: Opinions) -> Pool:
    """The classes' shares by all the votes, those of the workers with one answer too."""
    voted, sizes = opinions.shares, rows.sizes
    totals = rows.totals(voted + opinions.modelled[None] * (pool.blend(opinions) - voted))
    shares = (totals + sizes / sizes.sum()) / (totals.sum() + 1)
    return dataclasses.replace(pool, class_shares=shares)


def _easiest_first(
    pool: Pool, opinions: Opinions, hints: Hints
) -> tuple[Pool, Int[Array, " tasks"]]:
    """Number the types by agreement with the labels. Known ones keep their numbers."""
    rule = pool.typed
    if hints.types is not None:
        return pool, opinions.types
    answered, places = opinions.counts.sum(0) > 0, jnp.arange(rule.skill.shape[1], dtype=jnp.int32)
    members = ((opinions.types[None] == places[:, None]) & answered[None]).astype(rule.skill.dtype)
    agreement = dot(members, jnp.sum(opinions.shares * opinions.models[0], 0))
    sizes = members.sum(1)
    order = jnp.argsort(-lax.stop_gradient(agreement) / (sizes + TINY))  # Empty types come last.
    tables = {name: getattr(rule, name)[:, order] for name in ("skill", "log_totals", "log_types")}
    rule = dataclasses.replace(rule, **tables)
    types = jnp.where(answered, rename(opinions.types, order), 0)
    return dataclasses.replace(pool, typed=rule), types
