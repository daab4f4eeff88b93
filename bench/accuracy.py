"""How well `auto` labels, and how well it knows it. Prints the figures of docs/accuracy.md.

python -m bench.accuracy [votes] [shares] [gold] [ordinal] [topics] [warm] [crowds] [types]

The public data sets are downloaded on first use. bench/real_sets.py says how to add the others.
"""

import argparse
import functools
import warnings
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import pandas as pd

import jaxcrowd as jc
from bench.real_sets import real_sets
from bench.small_crowds import CROWDS
from bench.timing import hardware, print_header, print_row

BINS = 10
SMALLEST_PROBABILITY = 1e-6  # so that one confident mistake cannot decide a log-loss
GOLD_SIZES = (10, 100)
GOLD_DRAWS, FEWEST_TRUTHS, FEWEST_SCORED = 2, 400, 200
DRAWS = 10


def score(probabilities: pd.DataFrame, truth: pd.Series) -> pd.Series:
    """Over the tasks of `truth`. Tied classes share the credit."""
    p = probabilities.loc[truth.index].to_numpy(float)
    true = probabilities.columns.to_numpy()[None] == truth.to_numpy()[:, None]
    confidence = p.max(1)
    leaders = p >= (1 - 1e-5) * confidence[:, None]
    right = (leaders & true).sum(1) / leaders.sum(1)
    bins = np.minimum((BINS * confidence).astype(int), BINS - 1)
    return pd.Series(
        {
            "error": 100 * (1 - right.mean()),
            "log-loss": -np.log(np.maximum((p * true).sum(1), SMALLEST_PROBABILITY)).mean(),
            "calibration": 100 * np.abs(np.bincount(bins, confidence - right)).sum() / len(p),
        }
    )


def error(result: jc.Aggregation, truth: pd.Series) -> float:
    return score(result.probabilities, truth)["error"]


@functools.cache
def by_default(name: str) -> jc.Aggregation:
    return jc.aggregate(real_sets()[name].votes)


def smoothed_shares(votes: pd.DataFrame) -> pd.DataFrame:
    """(votes + 1/classes) / (all votes + 1), whose labels are majority vote's."""
    result = jc.aggregate(votes, "mv")
    shares, n_votes = result.probabilities, result.tasks["votes"]
    return (shares.mul(n_votes, axis=0) + 1 / shares.shape[1]).div(n_votes + 1, axis=0)


def figures(values: Any, digits: int = 2) -> list[str]:
    return [f"{value:.{digits}f}" for value in values]


def from_votes() -> None:
    measures = ["error", "majority", "log-loss", "shares' log-loss", "calibration", "shares'"]
    print_header("data set", "family", *measures, "model", "types", "fragile")
    rows, sets = {}, real_sets()
    for name, one in sets.items():
        result = by_default(name)
        both = (score(p, one.truth) for p in (result.probabilities, smoothed_shares(one.votes)))
        rows[name] = np.stack(list(both), axis=1).ravel()
        fragile = "yes" * any(message.code == "fit.fragile" for message in result.messages)
        print_row(name, one.family, *figures(rows[name]), result.model, result.n_types, fragile)

    table = pd.DataFrame(rows, measures).T
    groups = dict(list(table.groupby([sets[name].family for name in table.index])))
    groups |= {"the public sets": table[[one.is_public for one in sets.values()]], "**all**": table}
    print_header("family", "sets", *measures, "worst loss to majority")
    for family, part in groups.items():
        worst = (part["error"] - part["majority"]).max()
        print_row(family, len(part), *figures([*part.mean(), worst]))
    behind = table.index[table["error"] > table["majority"] + 3]
    print(f"\nThree points behind the majority: {', '.join(behind) or 'none'}.")


def class_shares() -> None:
    """On the sets whose plain votes are within two points of each class's true share."""
    print_header("largest gap to the true shares, points", "votes", "auto")
    for name, one in real_sets().items():
        votes = one.votes[one.votes["task"].isin(one.truth.index)]
        plain = pd.crosstab(votes["task"], votes["label"], normalize="index").mean()
        found = by_default(name).probabilities.loc[one.truth.index].mean()
        true = one.truth.value_counts(normalize=True)
        gaps = [100 * shares.sub(true, fill_value=0).abs().max() for shares in (plain, found)]
        if gaps[0] <= 2:
            print_row(name, *figures(gaps))


def with_gold() -> None:
    """Each fit is scored on the truths that it was not given, beside the fit without gold."""
    rows = {}
    for name, one in real_sets().items():
        if len(one.truth) < FEWEST_TRUTHS:
            continue
        plain = by_default(name).probabilities
        for size in (n for n in GOLD_SIZES if n + FEWEST_SCORED <= len(one.truth)):
            for draw in range(GOLD_DRAWS if size == 100 else 1):
                gold = one.truth.sample(size, random_state=draw)
                result, rest = jc.aggregate(one.votes, gold=gold), one.truth.drop(gold.index)
                found, estimate = score(result.probabilities, rest), result.estimated_error
                rows[size, one.family, name, draw] = {
                    "without gold": score(plain, rest)["error"],
                    **found,
                }
                if estimate is not None:  # ten gold labels may all have one class
                    holds = estimate.low <= found["error"] / 100 <= estimate.high
                    rows[size, one.family, name, draw] |= {
                        "estimated error": 100 * estimate.estimate,
                        "in its interval": 100 * holds,
                    }
    by_set = pd.DataFrame(rows).T.groupby(level=[0, 1, 2]).mean()
    for title, groups in (
        ("gold labels", by_set.groupby(level=0)),
        ("100 gold labels", by_set.loc[100].groupby(level=0)),
    ):
        print_header(title, "sets", *by_set.columns, "worst loss to no gold")
        for key, part in groups:
            worst = (part["error"] - part["without gold"]).max()
            print_row(key, len(part), *figures([*part.mean(), worst]))


def ordinal() -> None:
    print_header("mean absolute error", "label", "ordinal label", "expected grade")
    rows = []
    for name, one in real_sets().items():
        if one.is_ordinal:
            plain, graded = by_default(name).tasks, jc.aggregate(one.votes, ordinal=True).tasks
            guesses = plain["label"], graded["label"], graded["expected"]
            rows.append([(guess[one.truth.index] - one.truth).abs().mean() for guess in guesses])
            print_row(name, *figures(rows[-1], 3))
    print_row("**mean**", *figures(np.mean(rows, axis=0), 3))


def topics() -> None:
    print_header(
        "error, %", "types inferred", "types given", "inferred, 100 gold", "given, 100 gold"
    )
    for name, one in real_sets().items():
        if one.types is not None:
            gold = one.truth.sample(100, random_state=0)
            errors = [
                error(jc.aggregate(one.votes, gold=given, task_types=types), truth)
                for given, truth in ((None, one.truth), (gold, one.truth.drop(gold.index)))
                for types in (None, one.types)
            ]
            print_row(name, *figures(errors))


def warm() -> None:
    """The second batch is a random fifth of the tasks."""
    rows = []
    for name, one in real_sets().items():
        if len(one.truth) >= FEWEST_TRUTHS and len(one.votes) <= 2**15:
            tasks = pd.Series(one.votes["task"].unique()).sample(frac=0.2, random_state=0)
            new, truth = one.votes["task"].isin(tasks), one.truth[one.truth.index.isin(tasks)]
            starts = None, jc.aggregate(one.votes[~new])
            results = [jc.aggregate(one.votes[new], warm_start=start) for start in starts]
            rows.append([error(result, truth) for result in (*results, by_default(name))])
    print_header("second batch", "alone", "warm start", "both batches together")
    print_row(f"mean error over {len(rows)} sets, %", *figures(np.mean(rows, axis=0)))


def crowds() -> None:
    print_header("simulated crowd", "auto", "ds", "mv", "auto, copies counted once")
    for name, crowd in CROWDS.items():
        errors = []
        for seed in range(DRAWS):
            votes, truth = crowd.draw(seed)
            results = [jc.aggregate(votes, method) for method in ("auto", "ds", "mv")]
            results += [jc.aggregate(crowd._replace(copies=0).draw(seed)[0])] * bool(crowd.copies)
            errors.append([error(result, truth) for result in results])
        print_row(name, *figures(np.mean(errors, axis=0)), *[""] * (not crowd.copies))


def types() -> None:
    n, d, skills = 60, 600, np.linspace(0.2, 0.8, 60)
    simulated = {
        "one type": jc.Crowd(skills, d),
        "one type, 85% of votes missing": jc.Crowd(skills, d, missing=0.85),
        "one type, half spammers": jc.crowds.spammers(n, d),
        "hard and easy": jc.crowds.hard_easy(n, d),
        "hard and easy, collinear": jc.Crowd(np.outer([1.1, 0.3], skills), [d // 2] * 2),
        "two specialities": jc.crowds.specialists(n, d),
        "three levels, collinear": jc.Crowd(np.outer([0.95, 0.6, 0.15], np.ones(n)), [d // 3] * 3),
        "three specialities": jc.crowds.specialists(n, d, skills=(0.9, 0.8, 0.7)),
    }
    print_header("simulated crowd", f"true count in {DRAWS}", "auto", "typed te", "mv")
    for name, crowd in simulated.items():
        found, errors = 0, []
        for key in jax.random.split(jax.random.key(0), DRAWS):
            sample = jc.simulate(key, crowd)
            X = sample.responses
            fits = jc.fit(X, "auto"), jc.fit(X, "te", crowd.n_types), jc.fit(X, "mv", 1)
            found += np.max(np.asarray(fits[0].types)) + 1 == crowd.n_types
            errors.append([100 * np.mean(fit.labels != sample.labels) for fit in fits])
        print_row(name, found, *figures(np.mean(errors, axis=0)))


def main(arguments: Sequence[str] | None = None) -> None:
    parts = {
        "votes": from_votes,
        "shares": class_shares,
        "gold": with_gold,
        "ordinal": ordinal,
        "topics": topics,
        "warm": warm,
        "crowds": crowds,
        "types": types,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="the tables to print; by default all")
    names = parser.parse_args(arguments).parts or list(parts)
    if unknown := set(names) - set(parts):
        parser.error(f"unknown table {unknown.pop()!r}; choose from {', '.join(parts)}")
    warnings.simplefilter("ignore", UserWarning)  # the tables show what the advice warns of
    print(hardware())
    for name in names:
        parts[name]()


if __name__ == "__main__":
    main()
