"""Simulated crowds that break likelihood models, each at several sizes and accuracies.

python -m bench.hard_crowds [draws]

It prints each crowd's errors and whether `auto` meets its demand, and fails if any does not.
"""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

import jaxcrowd as jc
from bench.timing import print_header, print_row

Draw = tuple[pd.DataFrame, NDArray]  # the votes, and each task's class


def seats(random: Generator, n_tasks: int, n_workers: int, each: int) -> NDArray:
    """[tasks, each] different workers, drawn at random."""
    gaps = np.sort(random.integers(n_workers - each + 1, size=(n_tasks, each)), axis=1)
    return (gaps + np.arange(each) + random.integers(n_workers, size=(n_tasks, 1))) % n_workers


def noisy(random: Generator, truth: NDArray, accuracy: Any, n_classes: int = 2) -> NDArray:
    slips = random.integers(1, n_classes, truth.shape) * (random.random(truth.shape) > accuracy)
    return (truth + slips) % n_classes


def table(workers: NDArray, labels: NDArray) -> pd.DataFrame:
    tasks = np.indices(workers.shape)[0]
    return pd.DataFrame({"task": tasks.ravel(), "worker": workers.ravel(), "label": labels.ravel()})


def independent(
    random: Generator,
    accuracies: Any,
    n_tasks: int = 2000,
    each: int = 3,
    shares: tuple[float, ...] = (0.5, 0.5),
) -> Draw:
    truth = random.choice(len(shares), n_tasks, p=shares)
    workers = seats(random, n_tasks, len(accuracies), each)
    classes = np.broadcast_to(truth[:, None], workers.shape)
    return table(workers, noisy(random, classes, np.array(accuracies)[workers], len(shares))), truth


def sorted_runs(
    random: Generator,
    accuracy: float = 0.9,
    n_classes: int = 2,
    run: int = 50,
    n_workers: int | None = None,
    n_tasks: int = 2000,
) -> Draw:
    """The tasks come class by class, and each run goes to three workers: new ones, or a pool's."""
    truth, n_runs = np.sort(np.arange(n_tasks) % n_classes), -(-n_tasks // run)
    teams = np.arange(3 * n_runs).reshape(-1, 3)
    teams = teams if n_workers is None else seats(random, n_runs, n_workers, 3)
    labels = noisy(random, np.tile(truth[:, None], 3), accuracy, n_classes)
    return table(teams.repeat(run, axis=0)[:n_tasks], labels), truth


def bots(
    random: Generator,
    share: float = 0.25,
    accuracy: float = 0.7,
    n_workers: int = 200,
    n_tasks: int = 3000,
    n_classes: int = 2,
    rings: int = 1,
    fidelity: float = 1,
) -> Draw:
    """The first workers are bots. Each ring of them gives one random answer to a task."""
    truth, *scripts = random.integers(n_classes, size=(1 + rings, n_tasks))
    workers = seats(random, n_tasks, n_workers, 9)
    is_bot = workers < share * n_workers
    source = np.where(
        is_bot, np.take_along_axis(np.transpose(scripts), workers % rings, 1), truth[:, None]
    )
    return table(
        workers, noisy(random, source, np.where(is_bot, fidelity, accuracy), n_classes)
    ), truth


def copies(
    random: Generator,
    n_copies: int = 3,
    visitors: int = 1300,
    fair: float = 0.8,
    n_tasks: int = 1000,
) -> Draw:
    """A weak worker is entered several times, beside four fair ones and visitors who vote once."""
    panel, truth = independent(random, [fair] * 4 + [0.6], n_tasks, each=5)
    weak, tasks = panel[panel["worker"] == 4], random.integers(n_tasks, size=visitors)
    visits = {"task": tasks, "worker": 100 + np.arange(visitors)}
    parts = [weak.assign(worker=4 + n) for n in range(1, n_copies)]
    parts.append(pd.DataFrame(visits).assign(label=noisy(random, truth[tasks], 0.7)))
    return pd.concat([panel, *parts], ignore_index=True), truth


def specialists(
    random: Generator, n_tasks: int = 20_000, inside: float = 0.97, outside: float = 0.5
) -> Draw:
    """Half of forty workers know one kind of task, and half the other."""
    (truth, kinds), workers = (
        random.integers(2, size=(2, n_tasks, 1)),
        seats(random, n_tasks, 40, 7),
    )
    accuracy = np.where((workers < 20) == kinds, inside, outside)
    return table(workers, noisy(random, np.tile(truth, 7), accuracy)), truth[:, 0]


def neighbours(random: Generator, n_workers: int, n_classes: int = 20, n_tasks: int = 4000) -> Draw:
    """Everybody mistakes a class for the next one."""
    truth, workers = random.integers(n_classes, size=n_tasks), seats(random, n_tasks, n_workers, 3)
    slipped = (truth[:, None] + (random.random(workers.shape) < 0.25)) % n_classes
    return table(workers, noisy(random, slipped, 0.9, n_classes)), truth


def hard_and_easy(random: Generator, n_tasks: int = 480) -> Draw:
    """On every other task, forty workers have a sixth of their skill."""
    truth, workers = random.integers(2, size=n_tasks), np.tile(np.arange(40), (n_tasks, 1))
    reliabilities = np.resize([1.15, 0.2], n_tasks)[:, None] * np.linspace(0.2, 0.8, 40)
    return table(
        workers, noisy(random, np.tile(truth[:, None], 40), (1 + reliabilities) / 2)
    ), truth


def favourite_answer(random: Generator, n_classes: int, n_tasks: int = 6000) -> Draw:
    """Half of the workers give class 5 on most tasks."""
    truth, workers = random.integers(n_classes, size=n_tasks), seats(random, n_tasks, 30, 3)
    labels = noisy(random, np.tile(truth[:, None], 3), 0.8, n_classes)
    is_lazy = (workers < 15) & (random.random(workers.shape) < 0.6)
    return table(workers, np.where(is_lazy, 5, labels)), truth


def knowing_minority(random: Generator, n_tasks: int = 20) -> Draw:
    """A quiz for fifty, of whom six know. The others fall for each question's lures."""
    truth, workers = random.integers(4, size=n_tasks), np.tile(np.arange(50), (n_tasks, 1))
    guesses = [random.choice(4, 50, p=random.dirichlet(np.full(4, 0.7))) for _ in truth]
    knows = random.random(workers.shape) < np.where(workers < 6, 0.9, 0.05)
    return table(workers, np.where(knows, truth[:, None], guesses)), truth


def broken_specialists(random: Generator, **breaks: Any) -> Draw:
    """The crowd of docs/examples/broken_assumptions.py."""
    crowd = jc.crowds.specialists(24, 400, skills=(0.8, 0.6), outside=0.2, n_classes=3)
    drawn = jc.simulate(jax.random.key(random.integers(2**31)), crowd.replace(**breaks))
    labels = np.asarray(drawn.responses.labels).T
    return table(np.indices(labels.shape)[1], labels), np.asarray(drawn.labels)


class Figures(NamedTuple):
    """Of one draw. Errors, confidence and the share are in %."""

    error: float
    majority: float
    confidence: float
    share_gap: float  # the largest, between a class's mean probability and its true share
    n_types: int


def figures(chances: NDArray, counts: NDArray, truth: NDArray, n_types: int) -> Figures:
    """Tied classes share the credit."""

    def error(scores: NDArray) -> float:
        leads = scores >= (1 - 1e-5) * scores.max(1, keepdims=True)
        return 100 * (1 - np.mean(leads[np.arange(len(truth)), truth] / leads.sum(1)))

    gap = chances.mean(0) - np.bincount(truth, minlength=chances.shape[1]) / len(truth)
    confidence = 100 * chances.max(1).mean()
    return Figures(error(chances), error(counts), confidence, 100 * np.abs(gap).max(), n_types)


class Demand(NamedTuple):
    words: str
    holds: Callable[[Figures], bool]
    is_for_each_draw: bool = True  # or else for the draws' mean

    def is_met(self, draws: list[Figures]) -> bool:
        judged = draws if self.is_for_each_draw else [Figures(*np.mean(draws, axis=0))]
        return all(map(self.holds, judged))

    def on_average(self) -> "Demand":
        return Demand(f"{self.words} on average", self.holds, False)


def leads_by(points: float) -> Demand:
    words = f"beats the majority by {points}" if points > 0 else f"within {-points} of the majority"
    return Demand(words, lambda found: found.error <= found.majority - points)


NEAR = leads_by(-1)
TWO_TYPES = Demand("finds two types", lambda found: found.n_types == 2)
SHARES = Demand("shares within 0.5", lambda found: found.share_gap <= 0.5)
UNSURE = Demand("confidence under 60", lambda found: found.confidence < 60)

CROWDS: dict[str, tuple[Callable[[Generator], Draw], Demand]] = {
    "sorted by class": (sorted_runs, NEAR),
    "sorted, ten classes, 60 workers": (partial(sorted_runs, n_classes=10, n_workers=60), NEAR),
    "sorted, 75% right": (partial(sorted_runs, accuracy=0.75), NEAR),
    "sorted, 98% right": (partial(sorted_runs, accuracy=0.98), NEAR),
    "sorted, four classes, runs of 200": (
        partial(sorted_runs, accuracy=0.8, n_classes=4, run=200),
        NEAR,
    ),
    "a quarter are bots": (bots, NEAR),
    "bots among 20 workers": (partial(bots, n_workers=20, n_tasks=300), NEAR),
    "bots among 1,000 workers": (partial(bots, n_workers=1000), NEAR),
    "35% bots, four classes": (partial(bots, share=0.35, accuracy=0.55, n_classes=4), NEAR),
    "bots that slip on 7%": (partial(bots, fidelity=0.93), NEAR),
    "two rings of bots": (partial(bots, share=0.4, rings=2), NEAR),
    "three copies, no visitors": (partial(copies, visitors=0), leads_by(8)),
    "three copies, 1,300 visitors": (copies, leads_by(8)),
    "five copies, 6,000 visitors": (partial(copies, n_copies=5, visitors=6000), leads_by(8)),
    "specialists, 2,000 tasks": (partial(specialists, n_tasks=2000), TWO_TYPES),
    "specialists, 20,000 tasks": (specialists, TWO_TYPES),
    "specialists, 90% and 60% right": (partial(specialists, inside=0.9, outside=0.6), TWO_TYPES),
    "a 1% class, 99% right": (
        partial(independent, accuracies=[0.99] * 3, shares=(0.99, 0.01)),
        SHARES,
    ),
    "a 3% class, 97% right": (
        partial(independent, accuracies=[0.97] * 5, each=5, shares=(0.97, 0.03)),
        SHARES,
    ),
    "coin tosses": (partial(independent, accuracies=[0.5] * 200), UNSURE),
    # So few tosses agree as weak workers would in one draw of sixty.
    "coin tosses, 300 tasks": (
        partial(independent, accuracies=[0.5] * 9, n_tasks=300, each=5),
        UNSURE.on_average(),
    ),
    "three liars among ten": (
        partial(independent, accuracies=[0.75] * 7 + [0.05] * 3, n_tasks=600),
        leads_by(20),
    ),
    "equal workers, six votes each": (partial(independent, accuracies=[0.75] * 1000), NEAR),
    "20 classes, 400 workers": (partial(neighbours, n_workers=400), leads_by(4)),
    "20 classes, 4,000 workers": (partial(neighbours, n_workers=4000), leads_by(4)),
    # From 257 classes on, each task lists its own answers and classes share the model's rows.
    **{
        f"{n:,} classes": (
            partial(neighbours, n_workers=30, n_classes=n, n_tasks=6000),
            leads_by(4),
        )
        for n in (256, 257, 1000)
    },
    **{
        f"{n:,} classes, a favourite answer": (
            partial(favourite_answer, n_classes=n),
            leads_by(lead),
        )
        for n, lead in ((256, 15), (257, 15), (1000, 2))
    },
    "hard and easy tasks": (hard_and_easy, NEAR.on_average()),
    "specialists, a third share mistakes": (
        partial(broken_specialists, sharing=0.9 * (np.arange(24) % 3 == 1)),
        NEAR,
    ),
    "specialists and lures": (partial(broken_specialists, lures=0.3), leads_by(-3).on_average()),
    "a quiz that six of fifty know": (knowing_minority, leads_by(20).on_average()),
}


def measure(votes: pd.DataFrame, truth: NDArray) -> tuple[Figures, jc.Aggregation]:
    classes = range(max(votes["label"].max(), truth.max()) + 1)
    result = jc.aggregate(votes, classes=classes, max_classes=len(classes))
    counts = np.zeros((len(truth), len(classes)))
    np.add.at(counts, (votes["task"], votes["label"]), 1)
    return figures(result.probabilities.to_numpy(), counts, truth, result.n_types), result


def changed_workers(
    random: Generator, n_changed: int = 3, accuracy: float = 0.1
) -> tuple[Draw, Draw]:
    """Two batches by ten workers. The best of the first have another `accuracy` in the second."""
    before = [0.95] * 3 + [0.8] * 7
    old = independent(random, before, 1500, each=7)
    votes, truth = independent(random, [accuracy] * n_changed + before[n_changed:], 400, each=7)
    return old, (votes.assign(task=votes["task"] + 1500), truth)


def main(draws: int = 5) -> None:
    warnings.simplefilter("ignore", UserWarning)
    randoms = [partial(np.random.default_rng, seed) for seed in range(draws)]
    print_header(
        "simulated crowd", "auto", "majority", "confidence", "demand", "draws that meet it"
    )
    missed = []
    for name, (crowd, demand) in CROWDS.items():
        found = [measure(*crowd(random()))[0] for random in randoms]
        met = int(sum(map(demand.holds, found)))
        print_row(name, *(f"{mean:.1f}" for mean in np.mean(found, axis=0)[:3]), demand.words, met)
        missed += [name] * (not demand.is_met(found))

    print_header("returning workers", "warm start", "afresh")
    for name, n_changed, accuracy in (
        ("three flip", 3, 0.1),
        ("three guess", 3, 0.5),
        ("none", 0, 0),
    ):
        errors = []
        for random in randoms:
            (old, _), (new, truth) = changed_workers(random(), n_changed, accuracy)
            results = (jc.aggregate(new, warm_start=start) for start in (jc.aggregate(old), None))
            errors.append([100 * np.mean(result.tasks["label"] != truth) for result in results])
        warm, afresh = np.mean(errors, axis=0)
        print_row(name, f"{warm:.1f}", f"{afresh:.1f}")
        missed += [name] * bool(warm > afresh + 1)
    sys.exit(f"Missed: {'; '.join(missed)}." if missed else 0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
