"""From a `Problem` to a `Fitted`: pad it, run the program of `jc.fit`, and cut the padding off."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from jaxcrowd._compiling.programs import program
from jaxcrowd._errors import InputError
from jaxcrowd._fit.fit import check_takes_types, configure, run_fit, shows_no_skills
from jaxcrowd._messages import Message, Option, counted, some, warning
from jaxcrowd._methods.base import Method
from jaxcrowd._methods.features import WithFeatures
from jaxcrowd._methods.hints import Hints
from jaxcrowd._methods.majority import MajorityVote
from jaxcrowd._methods.outcome import Description, from_evidence
from jaxcrowd._methods.predictor import Predictor
from jaxcrowd._methods.registry import METHODS, name_of
from jaxcrowd._results import advice
from jaxcrowd._results.fitted import Fitted, Model, Posterior, Request
from jaxcrowd._results.padding import Padded, pad, pad_for_model
from jaxcrowd._results.problem import Problem
from jaxcrowd._status import Status
from jaxcrowd._table.counts import has_overlap, n_voters, vote_shares, votes_per_worker
from jaxcrowd._table.vote_table import Codes
from jaxcrowd._votes.containers import Votes
from jaxcrowd._votes.convert import as_layout
from jaxcrowd._votes.vote import to_log_probabilities


class _Output(NamedTuple):
    """What a table needs of a `Fit` and its `Outcome`. The compiler drops the rest."""

    log_probabilities: Any
    types: Any
    status: Any
    predictor: Any
    held_out: Any
    details: Any


@program("method", "n_types", hoists=False)
def fit_table(X: Votes, hints: Hints, seed: Any, method: Method, n_types: int | None) -> _Output:
    """`fit`, for votes and hints that the host has checked."""
    hints = hints._replace(key=jax.random.key(seed))
    if (apart := hints.gold_tasks) is not None:
        hints = hints._replace(gold_tasks=apart._replace(votes=as_layout(apart.votes)))
    fit, outcome = run_fit(X, as_layout(X), method, n_types, hints)
    kept = fit.log_probabilities, fit.types, fit.status, fit._predictor
    return _Output(*kept, outcome.held_out, outcome.details)


@program()
def predict_table(predictor: Predictor, shares: Any, X: Votes, hints: Hints) -> tuple[Any, Any]:
    scores, types = predictor.with_newcomer(shares).predict(as_layout(X), hints)
    return to_log_probabilities(hints.pin_scores(scores)), types


def fit_problem(problem: Problem, request: Request) -> Fitted:
    return fit_together([problem], request)[0]


def fit_together(problems: Sequence[Problem], request: Request) -> list[Fitted]:
    """One model for problems with the same classes, and for the batches that came before them."""
    method = configure(request.method, request.max_steps, refine=request.refine)
    method = method.with_options(ordinal=True) if problems[0].ordinal else method
    n_types = _n_types(problems, request, method)
    # Several questions may have the same earlier batch, which counts once.
    earlier = {id(old.table): old for new in problems for old in new.earlier}
    whole = problems[0].concat([*problems[1:], *earlier.values()])
    table, messages = whole.table, list[Message]()
    if whole.warm_start is not None and not method.traits.uses_start:
        text = f"The method {name_of(method)!r} has no use for probabilities to start from."
        messages += [warning("fit.unused-start", text)] * (problems[0].warm_start is not None)
        whole = whole.replace(warm_start=None)

    reason = "It was asked for."
    n_answers = np.count_nonzero(np.bincount(table.label))
    if shows_no_skills(method, n_voters(table), has_overlap(table), n_answers, whole.n_gold):
        method, reason = MajorityVote(), "These votes say nothing of the workers' skills."
        messages += [] if table.anonymous else [advice.why_only_majority(table)]
        if whole.types is None or whole.types.min() < 0:
            whole, n_types = whole.replace(types=None), 1
            problems = [problem.replace(types=None, type_names=None) for problem in problems]
    elif whole.types is not None and not method.traits.infers_types:
        whole = whole.take(whole.types >= 0)  # which leaves out only earlier tasks

    found = _run(whole, request, method, n_types, reason)
    fits, start = [], 0
    for problem in problems:
        rows = slice(start, start := start + problem.table.n_tasks)
        fitted = Fitted(
            problem, request, found.model, found.posterior.take(rows), found.types[rows]
        )
        if found.cross_fitted is not None and problem.gold is not None:
            first = np.count_nonzero(found.is_gold[: rows.start])
            fitted = fitted.replace(cross_fitted=found.cross_fitted[first:][: problem.n_gold])
        told = [*problem.table.messages, *messages, *found.messages]
        if request.n_types and problem.types is None:
            told += advice.on_types(fitted)
        told += _may_lose(fitted, method) + advice.on_labels(fitted)
        fits.append(fitted.replace(messages=tuple(told)))
    return fits


def _n_types(problems: Sequence[Problem], request: Request, method: Method) -> int | None:
    if (names := problems[0].type_names) is None:
        return method.traits.n_types if request.n_types is None else int(request.n_types)
    check_takes_types(method)
    if request.n_types not in (None, len(names)):
        given = f" gives {counted(len(names), 'type')}, not {request.n_types}. Drop "
        raise InputError(Option("task_types"), given, Option("n_types"), ".")
    for problem in () if method.traits.infers_types else problems:
        if (blank := problem.table.tasks[np.asarray(problem.types) < 0]).size:
            raise InputError(
                Option("task_types"),
                f" gives no type to {some(blank, 3)}. Add them, or use the method 'auto', which "
                "infers the missing ones.",
            )
    return len(names)


def _run(
    problem: Problem, request: Request, method: Method, n_types: int | None, reason: str
) -> Fitted:
    table, name = problem.table, name_of(method)
    method.check_size(table.n_workers, table.n_tasks, table.n_classes, n_types or 1)
    has_steps = method.with_options(max_steps=1) is not method
    title, method = method.title, WithFeatures(method) if problem.has_features else method
    is_plain = problem.class_prior is None and problem.chances is None
    model = Model(
        method=name,
        name=name,
        base_title=title,
        reason=reason,
        n_types=n_types or 1,
        workers=table.workers,
        classes=table.classes,
        worker_shares=(votes_per_worker(table) / table.n_votes).astype(np.float32),
        counts_votes=method.traits.is_majority and is_plain,
        gives_posterior=method.traits.gives_posterior,
    )
    if model.counts_votes and n_types == 1:  # A count needs no device, and so no compilation.
        return Fitted(problem, request, model, *_counted(problem))

    padded = pad(problem, method)
    seed = np.uint32(request.seed)
    output = jax.device_get(fit_table(padded.votes, padded.hints, seed, method, n_types))
    told = method.describe(output.predictor, output.details, padded.hints)
    needs_types = problem.types is not None and n_types != 1 and not method.traits.infers_types
    model = dataclasses.replace(
        _described(model, told, n_types),
        worker_shares=np.pad(model.worker_shares, (0, padded.shape.workers - table.n_workers)),
        predictor=None if needs_types else output.predictor,
        padded_classes=padded.shape.classes,
        shortlisted=padded.shortlist is not None,
    )
    held_out = None
    if output.held_out is not None and problem.n_gold:
        held_out = padded.listed(output.held_out[: problem.n_gold])
    # Too few workers get this far only with majority vote, or with gold to learn from.
    status = Status(int(output.status)) & ~Status.TOO_FEW_WORKERS
    if problem.has_features:  # They can overturn votes that never disagree.
        status &= ~Status.UNANIMOUS
    messages = (*told.messages, *advice.on_status(status, has_steps))
    found = _unpadded(problem, model, padded, output.log_probabilities, output.types)
    return Fitted(problem, request, model, *found, held_out, messages)


def _described(model: Model, told: Description, n_types: int | None) -> Model:
    """With what the method has to say of its own fit."""
    count, abstainers = None, None
    if n_types is None and told.type_evidence is not None:
        count = dataclasses.replace(from_evidence(told.type_evidence), n_types=told.n_types or 1)
    if told.abstainers is not None and told.abstainers.any():
        abstainers = model.workers[told.abstainers[: len(model.workers)]]
    return dataclasses.replace(
        model,
        name=told.model or model.name,
        base_title=told.title or model.base_title,
        reason=told.reason or model.reason,
        n_types=n_types or told.n_types or 1,
        type_count=count,
        abstainers=abstainers,
        added=told.added,
    )


def _counted(problem: Problem) -> tuple[Posterior, Codes]:
    table, shares = problem.table, vote_shares(problem.table, problem.gold)
    with np.errstate(divide="ignore"):
        posterior = Posterior(np.log(shares, out=shares), table.n_classes)
    return posterior, np.zeros(table.n_tasks, np.int32)


def _unpadded(
    problem: Problem, model: Model, padded: Padded, log_probabilities: NDArray, types: NDArray
) -> tuple[Posterior, Codes]:
    table = problem.table
    types = np.asarray(types, np.int32)[: table.n_tasks]
    if problem.types is not None:
        types = np.where(problem.types >= 0, problem.types, types)
    if model.counts_votes or table.n_classes == 1:
        return _counted(problem)[0], types
    listed = padded.listed(np.asarray(log_probabilities)[: table.n_tasks])
    return Posterior(listed, table.n_classes, padded.shortlist), types


def predict(fitted: Fitted, problem: Problem) -> Fitted:
    """Label votes that `align` has put over the model's workers and classes. It learns nothing."""
    model, old = fitted.model, fitted.problem
    problem = problem.replace(
        type_names=old.type_names,
        feature_names=old.feature_names,
        class_prior=old.class_prior,
        ordinal=old.ordinal,
        earlier=old.batches(),
    )
    if model.predictor is not None:
        padded = pad_for_model(problem, model)
        output = predict_table(model.predictor, model.worker_shares, padded.votes, padded.hints)
        return Fitted(problem, fitted.request, model, *_unpadded(problem, model, padded, *output))
    if model.counts_votes and model.n_types == 1:
        return Fitted(problem, fitted.request, model, *_counted(problem))
    given = () if old.type_names is None else (", given ", Option("task_types"), ",")
    raise InputError(
        f"The method {model.method!r}",
        *given,
        " keeps nothing with which to label new tasks. Aggregate the old and the new votes "
        "together.",
    )


def refit(fitted: Fitted, problem: Problem) -> Fitted:
    """The same method on another problem, such as the same tasks with fewer votes."""
    model = fitted.model
    if fitted.request is None and model.method not in METHODS:
        raise InputError(
            f"This has to fit again, and a saved result holds no code of {model.method!r}. "
            "Aggregate the votes with that method, and ask its result."
        )
    request = fitted.request or Request(model.method, None if model.type_count else model.n_types)
    return fit_problem(problem, request)


def _may_lose(fitted: Fitted, method: Method) -> list[Message]:
    """The first sign that the method may lose to majority vote, the cheapest signs first."""
    if not method.traits.may_lose or fitted.problem.has_features or not advice.could_lose(fitted):
        return []
    messages = advice.on_passing_workers(fitted)
    if method.traits.maximises_likelihood and fitted.n_types == 1:
        return messages
    messages = messages or advice.on_large_majorities(fitted)
    if messages or not advice.could_lose(fitted, fewer_votes_than=advice.MANY_VOTES):
        return messages
    plain = Problem(fitted.table, fitted.gold, class_prior=fitted.problem.class_prior)
    return advice.on_departures(fitted, fit_problem(plain, Request()))
