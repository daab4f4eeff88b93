"""A fit of the default method in words."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxcrowd._messages import Message, Option, counted, warning
from jaxcrowd._methods.auto.pool import Pool
from jaxcrowd._methods.hints import Hints
from jaxcrowd._methods.outcome import Description, from_evidence

ALONE = 0.75  # the weight with which one model gives the fit its name
FRAGILE = 0.1  # the share of tasks on which dependent workers may be overruled without a warning
ENOUGH_GOLD = 50  # to show whether that was right

# Each model's title, and what it means for the user.
MODELS = {
    "confusion": (
        "a confusion matrix for each worker",
        "Each vote counts by its worker's skill and bias.",
    ),
    "lure": (
        "the lure model",
        "Workers often share a wrong answer, so a few skilled ones can overrule the majority.",
    ),
    "blend": (
        "a blend of models",
        "Each vote counts by its worker's skill and bias, allowing for tempting wrong answers.",
    ),
}


class Details(NamedTuple):
    evidence: Float[Array, " types"]  # for each number of types: -inf where not tried
    overturned: Float[Array, ""]  # the share of tasks whose label has not the most votes
    voted: Bool[Array, " workers"]
    n_types: Int[Array, ""]  # those that have tasks
    asked: Int[Array, ""]  # the number of types, or 0


def describe(pool: Pool, details: Details, hints: Hints) -> Description:
    share = float(pool.lure_share)
    name = "confusion" if share < 1 - ALONE else "lure" if share > ALONE else "blend"
    n_gold = 0 if hints.gold is None else int(np.count_nonzero(hints.gold >= 0))
    name = name if np.any(pool.weights) else "confusion"
    sentences = [MODELS[name][1]] * bool(np.any(pool.weights))
    sentences += [_on_types(details, hints)]
    sentences += _on_workers(pool, details)
    sentences += [f"The probabilities were corrected by {counted(n_gold, 'gold label')}."] * (
        n_gold > 0
    )
    return Description(
        name,
        MODELS[name][0],
        " ".join(sentences),
        _warnings(pool, details) if n_gold < ENOUGH_GOLD else (),
        n_types=int(details.n_types),
        type_evidence=details.evidence,
        abstainers=np.asarray(pool.abstainers),
    )


def _on_types(details: Details, hints: Hints) -> str:
    if details.asked:
        given = "were given" if hints.types is not None else "fitted as asked"
        return f"Types of task {given}: {details.asked}."
    strength = from_evidence(details.evidence).strength
    if strength == "none":
        return "The votes are too few or too alike to show types of task."
    shown = "one type" if details.n_types == 1 else f"{details.n_types} types"
    return f"The votes show {shown} of task ({strength} evidence)."


def _on_workers(pool: Pool, details: Details) -> list[str]:
    weights, abstainers = np.asarray(pool.weights), np.asarray(pool.abstainers)
    kinds = {
        "Ignored, for giving one answer whatever the task": details.voted
        & (weights == 0)
        & ~abstainers,
        "Counted as plain votes, since they give one answer or none": abstainers,
        "Sharing a vote, as copies or bots, for agreeing closely with others": (weights > 0)
        & (weights < ALONE),
    }
    return [f"{what}: {counted(who.sum(), 'worker')}." for what, who in kinds.items() if who.any()]


def _warnings(pool: Pool, details: Details) -> tuple[Message, ...]:
    gold = "the true labels of 50 to 100 random tasks as ", Option("gold"), "."
    if pool.signal < 0.5:
        text = (
            "The workers' agreement is at chance: they agree no more than if they guessed, so the "
            "labels deserve no confidence. Check the instructions and that the task ids match "
            "across workers, or pass "
        )
        return (warning("fit.chance-agreement", text, *gold),)
    errs_together = details.n_types > 1 or pool.lure_share > ALONE
    if not errs_together or details.overturned < FRAGILE:
        return ()
    text = (
        f"The labels are fragile: they overrule the majority on {details.overturned:.0%} of the "
        "tasks, and since these workers err together, the votes cannot prove who is right. Pass "
    )
    return (warning("fit.fragile", text, *gold),)
