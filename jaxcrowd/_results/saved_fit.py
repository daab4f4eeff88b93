"""The format of saved fits: the kinds of record, the upgrades from older versions, and the checks.

The names on the left of `KINDS` are the format, so the classes and their attributes are free to
change. A kind may gain a field whose attribute has a default. Any other change to a released
format needs a new `archive.VERSION`, an upgrade from the old one, and a fixture.
"""

import os
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from jaxcrowd._errors import InputError
from jaxcrowd._fit.refine import TypeMixture
from jaxcrowd._io.archive import TABLE_KINDS, Record, from_record, kind, to_record, write_archive
from jaxcrowd._messages import Message
from jaxcrowd._methods.auto.gold import GoldLayer
from jaxcrowd._methods.auto.pool import Pool
from jaxcrowd._methods.auto.typed import TypedRule
from jaxcrowd._methods.features import Classifier, FeaturePredictor, Fusion
from jaxcrowd._methods.lure import LureRule
from jaxcrowd._methods.outcome import TypeCount
from jaxcrowd._methods.predictor import ConfusionRule, Ranked, TwoStep, WeightRule
from jaxcrowd._methods.ridge import Encoder
from jaxcrowd._methods.worker_clusters import ClusterVote
from jaxcrowd._results.fitted import Fits, Fitted, Model, Posterior, Request
from jaxcrowd._results.fitting import predict_table
from jaxcrowd._results.padding import pad_for_model
from jaxcrowd._results.problem import Problem
from jaxcrowd._results.released_models import Blend, FirstPool, Overruled, SoftMajority, Voters
from jaxcrowd._spectral.partition import Partition
from jaxcrowd._table.vote_table import JOINER


class Saved(NamedTuple):
    questions: tuple[str | None, ...]
    fits: tuple[Fitted, ...]
    messages: tuple[Message, ...]


# The only classes that a file can name.
KINDS = TABLE_KINDS | {
    "result": kind(Saved, "questions fits messages"),
    "fitted": kind(
        Fitted, "problem request model posterior types cross_fitted messages sampled_by"
    ),
    "problem": kind(
        Problem,
        "table gold types warm_start chances type_names class_prior ordinal earlier "
        "features feature_names predictions",
    ),
    "request": kind(Request, "method n_types max_steps seed refine"),
    "model": kind(
        Model,
        "method name reason n_types workers classes worker_shares counts_votes gives_posterior "
        "predictor padded_classes shortlisted type_count abstainers added",
        title="base_title",
    ),
    "posterior": kind(Posterior, "listed n_classes classes"),
    "type-count": kind(TypeCount, "n_types evidence strength"),
    # Predictors
    "ranked": kind(Ranked, "predictor order"),
    "two-step": kind(TwoStep, "partition rules"),
    "type-mixture": kind(TypeMixture, "weights log_shares log_prior"),
    "partition": kind(Partition, "directions threshold centres"),
    "weight-rule": kind(WeightRule, "weights prior_scores"),
    "confusion-rule": kind(ConfusionRule, "log_prior log_confusion"),
    "worker-types": kind(ClusterVote, "members others_weight prior_scores"),
    "auto": kind(
        Pool,
        "weights abstainers typed knows lure_share prior given_prior class_shares blind_shares "
        "temperature hedge signal shared_mistake layer",
    ),
    "typed-rule": kind(TypedRule, "skill log_totals confusion log_types n_types"),
    "lure-rule": kind(LureRule, "knows weights log_prior n_classes"),
    "gold-layer": kind(GoldLayer, "opinions context workers"),
    "with-features": kind(FeaturePredictor, "base classifier fusion"),
    "classifier": kind(
        Classifier, "encoder coefficients feature_offset prediction_weights prediction_offset"
    ),
    "encoder": kind(Encoder, "centre scale landmarks"),
    "fusion": kind(Fusion, "is_useful is_new vote_weight shares bias noise power"),
    # Predictors that only earlier releases made
    "blend": kind(Blend, "typed hedge shares"),
    "soft-majority": kind(SoftMajority, "weights log_prior"),
    "pool": kind(
        FirstPool,
        "voters typed lure shares temperature log_prior sizes n_types shortlisted layer ordinal",
    ),
    "voters": kind(Voters, "weights heads signals silence"),
    "overruled": kind(Overruled, "predictor flagged"),
}


def save(path: str | os.PathLike[str], fits: Fits, messages: tuple[Message, ...]) -> None:
    write_archive(path, to_record(Saved(tuple(fits), tuple(fits.values()), messages), KINDS))


def restore(content: Record, version: int) -> tuple[Fits, tuple[Message, ...]]:
    for upgrade in (_from_version_1, _from_version_2)[version - 1 :]:
        content = upgrade(content)
    saved = from_record(content, KINDS)
    return dict(zip(saved.questions, map(_checked, saved.fits), strict=True)), saved.messages


def _checked(fitted: Fitted) -> Fitted:
    """A checksum shows that the parts are as written; this, that they belong together."""
    model, table, posterior = fitted.model, fitted.table, fitted.posterior
    codes: list[tuple[Any, int, int]] = [(fitted.types, table.n_tasks, model.n_types)]
    if table.questions is not None:
        codes.append((table.question, table.n_tasks, len(table.questions)))
    if posterior.classes is not None:
        codes.append((posterior.classes.ravel() + 1, posterior.listed.size, table.n_classes + 1))
    if fitted.cross_fitted is not None:
        fitted.without_gold(fitted.cross_fitted)
    for batch in fitted.problem.batches():
        votes = batch.table
        sizes = {"task": votes.n_tasks, "worker": votes.n_workers, "label": votes.n_classes}
        codes += [(getattr(votes, name), votes.n_votes, end) for name, end in sizes.items()]
        if batch.gold is not None:
            codes.append((batch.gold + 1, votes.n_tasks, votes.n_classes + 1))
    numbers = jax.tree.leaves((model.predictor, model.worker_shares, posterior.listed))
    width = table.n_classes if posterior.classes is None else posterior.classes.shape[1]
    if not (
        all(_are_codes(*each) for each in codes)
        and posterior.listed.shape == (table.n_tasks, width)
        and len(model.classes) == posterior.n_classes == table.n_classes
        and len(model.workers) <= len(model.worker_shares)
        and not any(np.isnan(array).any() for array in numbers)
    ):
        raise InputError("its parts do not fit together")
    if model.predictor is not None:
        padded = pad_for_model(fitted.problem, model)
        jax.eval_shape(predict_table, model.predictor, model.worker_shares, *padded[:2])
    return fitted


def _are_codes(array: np.ndarray, size: int, end: int) -> bool:
    is_list = array.shape == (size,) and array.dtype.kind == "i"
    return is_list and bool(np.all((array >= 0) & (array < end)))


# Version 1 stores a model's name, and release 0.1 looked up its title and kind of scores.
_MODELS_OF_VERSION_1 = {
    "confusion": ("a confusion matrix for each worker", True),
    "blend": ("a blend of models", True),
    "mv": ("majority vote", False),
    "er": ("ratio of eigenvectors", False),
    "te": ("triangular estimation", True),
    "pgd": ("projected gradient descent", True),
    "ds": ("Dawid-Skene", True),
    "one-coin": ("one-coin Dawid-Skene", True),
    "ebcc": ("EBCC", True),
    "sdp": ("worker clusters by SDP", False),
    "ss": ("subset selection", False),
}


def _from_version_1(saved: Record) -> Record:
    model: dict[str, Any] = dict(saved.fields["model"].fields)
    model["title"], model["gives_posterior"] = _MODELS_OF_VERSION_1[model["name"]]
    if (predictor := model["predictor"]) is not None:
        # Each kind of predictor held the order of its types itself.
        fields = dict(predictor.fields)
        order = fields.pop("order")
        inner = Record(predictor.kind, fields)
        model["predictor"] = Record("ranked", {"predictor": inner, "order": order})
    return Record("saved", saved.fields | {"model": Record("model", model)})


def _from_version_2(saved: Record) -> Record:
    """It had a "saved" record of a labelling and a model, or a "form" of several."""
    questions, parts = saved.fields.get("questions", (None,)), saved.fields.get("parts", (saved,))
    fits = tuple(_fitted(**part.fields) for part in parts)
    messages = _messages(saved.fields["notes"], saved.fields["warnings"])
    return Record("result", {"questions": questions, "fits": fits, "messages": messages})


def _fitted(labelling: Record, model: Record, notes: tuple, warnings: tuple) -> Record:
    found, learnt = labelling.fields, dict(model.fields)
    predictor, flagged = learnt["predictor"], learnt.pop("flagged", None)
    learnt["shortlisted"] = predictor is not None and predictor.fields.get("shortlisted", False)
    learnt["counts_votes"], learnt["abstainers"] = (
        learnt.pop("counts_heads"),
        found.get("abstainers"),
    )
    if flagged is not None and flagged.any():
        flagged = np.pad(flagged, (0, len(learnt["worker_shares"])))[: len(learnt["worker_shares"])]
        learnt["predictor"] = Record("overruled", {"predictor": predictor, "flagged": flagged})
    names, request = learnt.pop("type_names", None), learnt.pop("request", None)
    problem = {
        "table": _votes(**found["table"].fields),
        "gold": found["gold"],
        "types": None if names is None else found["types"],
        "type_names": names,
        "class_prior": learnt.pop("class_prior", None),
        "ordinal": learnt.pop("ordinal", False),
        "earlier": tuple(
            Record("problem", batch.fields | {"table": _votes(**batch.fields["table"].fields)})
            for batch in learnt.pop("earlier", ())
        ),
    }
    values = found["log_probabilities"]
    is_short = isinstance(values, Record)
    posterior = values.fields if is_short else {"listed": values, "n_classes": values.shape[1]}
    fields = {
        "problem": Record("problem", problem),
        "request": request,
        "model": Record("model", learnt),
        "posterior": Record("posterior", posterior),
        "types": found["types"],
        "cross_fitted": found.get("cross_fitted"),
        "messages": _messages(notes, warnings),
    }
    return Record("fitted", fields)


def _votes(notes: tuple, warnings: tuple = (), **fields: Any) -> Record:
    """A form's items were only in the names of its tasks."""
    if fields.get("questions") is not None:
        asked = zip(fields["tasks"], fields["questions"].take(fields["question"]), strict=True)
        fields["item_ids"] = pd.Index([task.removesuffix(JOINER + name) for task, name in asked])
    return Record("votes", fields | {"messages": _messages(notes, warnings)})


def _messages(notes: tuple[str, ...], warnings: tuple[str, ...]) -> tuple[Record, ...]:
    """They were plain text, and a warning about the reading was among the notes too."""
    return tuple(
        Record(
            "message",
            {
                "code": "read.saved" if text in notes else "fit.saved",
                "level": "warning" if text in warnings else "note",
                "parts": (text,),
            },
        )
        for text in dict.fromkeys((*notes, *warnings))
    )
