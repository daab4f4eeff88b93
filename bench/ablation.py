"""What each constant of the default model earns, and the error when a family has no say in them.

python -m bench.ablation [names of constants]

To keep it short, a real set is sampled down to 1,024 tasks and 12,000 votes, and each simulated
crowd of ordinary size is drawn once, or five times if it is small. Gold is drawn five times.
"""

import functools
import itertools
import sys
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from numpy.typing import NDArray

import jaxcrowd as jc
from bench.hard_crowds import CROWDS, Figures, figures
from bench.real_sets import real_sets
from bench.timing import print_header, print_row
from jaxcrowd._methods.auto.method import fit_auto
from jaxcrowd._methods.auto.settings import Settings
from jaxcrowd._methods.hints import Hints
from jaxcrowd._votes.convert import as_layout
from jaxcrowd._votes.vote import to_log_probabilities

REAL, SIMULATED = (1024, 12_000), (3072, 28_000)  # tasks and votes
WORKERS, GOLD_SIZES = 1408, (10, 100)
# For each constant, the value that removes it, or else comes closest; then other candidates.
VALUES: dict[str, tuple[float, ...]] = {
    "luck": (0.0,),
    "benefit_of_doubt": (0.0, 7.0),
    "camps": (1, 2),
    "steps": (2,),
    "pseudo_votes": (0.01,),
    "tightening": (0.0,),
    "quiz_tasks": (0.0,),
    "deviation": (0.5, 2.0),
    "anchor": (0.0, 0.5),
    "tolerance": (2e-3,),
    "clear_lead": (0.0, 1e6),
    "evidence_tasks": (0.0, 1e3),
    "even_prior": (0.0,),
    "bias_variance": (1e6,),
    "tempering": (0.0,),
    "hedge": (0.0, 0.7),
    "shared_mistake": (0.0,),
    "gold_deviation": (0.0,),
    "gold_opinion": (0.0, 1.0),
    "gold_luck": (0.0,),
    "gold_picked": (1e6,),
    "gold_shortage": (0.0,),
}


class Case(NamedTuple):
    votes: jc.SparseVotes
    classes: NDArray[np.bool_]  # the real ones
    truth: NDArray  # of each task, or -1
    counts: NDArray


def case(votes: pd.DataFrame, truth: pd.Series, n_tasks: int, n_votes: int) -> Case:
    """Padded to one of a few shapes, each of which is compiled once."""
    votes = votes.drop_duplicates(["task", "worker"], keep="last")
    sizes = votes.groupby("task").size().sample(frac=1, random_state=0)
    sizes = sizes.iloc[np.argsort(~sizes.index.isin(truth.index), kind="stable")][:n_tasks]
    classes = pd.Index(votes["label"].unique()).sort_values()
    votes = votes[votes["task"].isin(sizes.index[sizes.cumsum() <= n_votes])].sort_values("task")
    (task, tasks), worker = pd.factorize(votes["task"]), pd.factorize(votes["worker"])[0]
    label = classes.get_indexer(votes["label"])
    counts = np.zeros((len(tasks), len(classes)))
    np.add.at(counts, (task, label), 1)
    n_workers = WORKERS if worker.max() < WORKERS else n_votes
    n_classes = next(n for n in (2, 4, 10) if n >= len(classes))
    columns = (
        np.pad(column, (0, n_votes - len(task)), constant_values=fill).astype(np.int32)
        for column, fill in ((task, n_tasks - 1), (worker, 0), (label, -1))
    )
    X = jc.SparseVotes(*columns, n_tasks, n_workers, n_classes)
    known = classes.get_indexer(truth[~truth.index.duplicated()].reindex(tasks))
    return Case(X, np.arange(n_classes) < len(classes), known, counts)


@jax.jit
def _fit(X: jc.SparseVotes, hints: Hints, settings: Settings) -> tuple[jax.Array, jax.Array]:
    found = fit_auto(jc.methods.Auto(), as_layout(X), None, hints, settings)
    return to_log_probabilities(hints.pin_scores(found.scores)), found.details.n_types


def run(one: Case, settings: Settings, n_gold: int = 0, seed: int = 0) -> tuple[Figures, float]:
    """Its figures and log-loss, on the truths that were not given as gold."""
    scored, gold = np.flatnonzero(one.truth >= 0), np.full(one.votes.n_tasks, -1, np.int32)
    given, scored = np.split(np.random.default_rng(seed).permutation(scored), [n_gold])
    gold[given] = one.truth[given]
    logs, n_types = _fit(one.votes, Hints(gold=gold, classes=one.classes), settings)
    chances, truth = np.exp(np.asarray(logs))[scored, : one.classes.sum()], one.truth[scored]
    loss = -np.log(chances[np.arange(len(truth)), truth].clip(min=1e-6)).mean()
    return figures(chances, one.counts[scored], truth, int(n_types)), loss


@functools.cache
def cases() -> tuple[dict[str, Case], dict[str, list[Case]]]:
    real = {name: case(one.votes, one.truth, *REAL) for name, one in real_sets().items()}
    simulated = {}
    for name, (crowd, _) in CROWDS.items():
        votes, truth = crowd(np.random.default_rng(0))
        if len(truth) <= SIMULATED[0] and votes["worker"].nunique() <= WORKERS and truth.max() < 10:
            count = 5 if len(truth) <= 480 else 1
            draws = (crowd(np.random.default_rng(seed)) for seed in range(count))
            simulated[name] = [case(votes, pd.Series(truth), *SIMULATED) for votes, truth in draws]
    return real, simulated


@functools.cache
def on_real_sets(settings: Settings, n_gold: int = 0) -> pd.DataFrame:
    rows = {}
    for name, one in cases()[0].items():
        if np.sum(one.truth >= 0) >= 4 * n_gold:
            draws = (run(one, settings, n_gold, seed) for seed in range(5 if n_gold else 1))
            rows[name] = np.mean([(found.error, found.majority, loss) for found, loss in draws], 0)
    return pd.DataFrame(rows, ["error", "majority", "log-loss"]).T


def missed_crowds(settings: Settings) -> list[str]:
    found = {name: [run(one, settings)[0] for one in draws] for name, draws in cases()[1].items()}
    return [name for name, draws in found.items() if not CROWDS[name][1].is_met(draws)]


def leave_families_out(errors: dict[str, pd.DataFrame], base: pd.Series) -> pd.Series:
    """For each family, every constant takes its best value on the other families' sets.

    `errors` has a table for each constant, of sets by values. Values that break a simulated crowd
    are not among them.
    """
    families, found = pd.Series({name: real_sets()[name].family for name in base.index}), []
    for family, names in families.groupby(families).groups.items():
        others, chosen = families != family, {}
        for constant, table in errors.items():
            means = table[others].mean()
            if means.min() < base[others].mean() - 0.01:
                chosen[constant] = type(Settings._field_defaults[constant])(means.idxmin())
        settings = Settings(**chosen)
        print(f"Without {family}: {chosen}")
        found += [pd.Series({name: run(cases()[0][name], settings)[0].error for name in names})]
    return pd.concat(found)


def main(names: list[str]) -> None:
    base, errors = on_real_sets(Settings()), dict[str, Any]()
    print(f"Means: {base.mean().round(3).to_dict()}. Missed: {missed_crowds(Settings())}")
    print_header(
        "constant", "value", "gold", "error", "log-loss", "simulated crowds that it breaks"
    )
    for name in names or VALUES:
        is_for_gold, kept = name.startswith("gold"), {}
        for value, n_gold in itertools.product(VALUES[name], GOLD_SIZES if is_for_gold else [0]):
            settings = Settings(**{name: value})
            found = on_real_sets(settings, n_gold)
            change = (found - on_real_sets(Settings(), n_gold) if n_gold else found - base).mean()
            missed = [] if n_gold else missed_crowds(settings)
            changes = f"{change['error']:+.2f}", f"{change['log-loss']:+.3f}"
            print_row(name, value, n_gold, *changes, "; ".join(missed[:3]))
            kept |= {} if missed or n_gold else {value: found["error"]}
        errors |= {name: pd.DataFrame(kept)} if kept else {}
    left_out = leave_families_out(errors, base["error"])
    print(f"With each family left out: {left_out.mean():.2f}, against {base['error'].mean():.2f}")


if __name__ == "__main__":
    main(sys.argv[1:])
