"""The time to the first answer: new processes, from start to end, with their caches in view.

python -m bench.first_answer [--only PART] [--beside CHECKOUT]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.real_sets import real_sets
from bench.timing import PAUSE, duration, hardware, print_header, print_row

HERE = Path(__file__).parents[1]
THREE = ("bluebird", "rte", "dog")

_LABEL = """
import sys
import pandas as pd
{imports}
for path in sys.argv[1:]:
    votes = pd.read_csv(path)
    assert len({labels}) == votes["task"].nunique()
"""
CROWD_KIT = _LABEL.format(
    imports="from crowdkit.aggregation import DawidSkene", labels="DawidSkene().fit_predict(votes)"
)
ESTIMATOR = _LABEL.format(
    imports="import jaxcrowd as jc", labels="jc.estimators.DawidSkene().fit_predict(votes)"
)
AGGREGATE = _LABEL.format(imports="import jaxcrowd as jc", labels="jc.aggregate(votes).tasks")
WITH_GOLD = _LABEL.format(
    imports="import jaxcrowd as jc",
    labels="jc.aggregate(votes, gold=votes.groupby('task')['label'].first()[:50]).tasks",
)
COUNT_PROGRAMS = f"""
import jax.monitoring
events = []
jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: events.append(name))
{AGGREGATE}
print(events.count("/jax/core/compile/backend_compile_duration"))
"""
FIRST_FIT = """
import time, jax, numpy as np, jaxcrowd as jc
X = np.random.default_rng(0).integers(0, 10, (100, {n_tasks}), np.int8) < 7
X = jax.block_until_ready(jax.device_put(2 * X.view(np.int8) - 1))
start = time.perf_counter()
jc.fit(X).labels.block_until_ready()
print(time.perf_counter() - start)
"""
FIRST_FIT_TARGETS = {2_000: 0.4, 1_000_000: 0.6}  # by tasks, as shares of version 0.2's time
MANY_SHAPES = """
import numpy as np, pandas as pd, jaxcrowd as jc
random = np.random.default_rng(0)
for count in range(1, 301):
    n_tasks, n_workers = np.exp(random.uniform(np.log([20, 5]), np.log([30_000, 1500]))).astype(int)
    n_classes, n_votes = random.integers(2, 13), random.integers(3, 6)
    task, seat = np.divmod(np.arange(n_tasks * n_votes), n_votes)
    worker = (random.integers(n_workers, size=n_tasks)[task] + seat) % n_workers
    truth, guess = random.integers(n_classes, size=(2, len(task)))
    label = np.where(random.random(len(task)) < 0.7, truth[task], guess)
    jc.aggregate(pd.DataFrame({"task": task, "worker": worker, "label": label})).tasks
    if count % 50 == 0:
        pages = int(open("/proc/self/statm").read().split()[1])
        print(count, pages, len(open("/proc/self/maps").readlines()))
"""


def run(
    script: str, *tables: Path, cache: Path | None = None, checkout: Path = HERE
) -> tuple[float, str]:
    """Seconds and output of a new process. Without `cache` it starts with an empty one."""
    others = {name: value for name, value in os.environ.items() if not name.startswith("JAX")}
    with tempfile.TemporaryDirectory() as empty:
        own = {"JAXCROWD_CACHE": str(cache or empty), "PYTHONPATH": str(checkout)}
        time.sleep(PAUSE)
        start = time.perf_counter()
        printed = subprocess.check_output(
            [sys.executable, "-P", "-W", "ignore", "-c", script, *tables],
            env=others | own,
            text=True,
        )
        return time.perf_counter() - start, printed


def three_tables(tables: dict[str, Path], rounds: int) -> None:
    three = [tables[name] for name in THREE]
    others = [
        tables[name] for name, one in real_sets().items() if one.is_public and name not in THREE
    ]
    times: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        run(AGGREGATE, *others, cache=Path(folder))
        filled = set(Path(folder).rglob("*"))
        for _ in range(rounds):
            for name, script, cache in (
                ("crowd-kit's `DawidSkene`", CROWD_KIT, None),
                ("`jc.estimators.DawidSkene`, empty cache", ESTIMATOR, None),
                ("`jc.aggregate`, empty cache", AGGREGATE, None),
                (
                    "`jc.aggregate`, a cache that the other public sets filled",
                    AGGREGATE,
                    Path(folder),
                ),
            ):
                times.setdefault(name, []).append(run(script, *three, cache=cache)[0])
            for added in set(Path(folder).rglob("*")) - filled:
                added.unlink()
    print_header("A script that labels Bluebird, RTE and Dog", "Time", "To crowd-kit", "Target")
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    for (name, seconds), target in zip(medians.items(), ("", "1", "3", "1.25"), strict=True):
        print_row(name, duration(seconds), f"{seconds / next(iter(medians.values())):.2f}", target)


def all_tables(tables: dict[str, Path], checkouts: dict[str, Path]) -> None:
    print_header(f"{len(tables)} real sets in one process, empty cache", "Time", "Programs")
    for name, checkout in checkouts.items():
        seconds, programs = run(COUNT_PROGRAMS, *tables.values(), checkout=checkout)
        print_row(name, duration(seconds), programs.strip())


def first_fit(checkouts: dict[str, Path], rounds: int) -> None:
    ratio = ["Ratio", "Target"] * (len(checkouts) > 1)
    print_header("The first `jc.fit`, with no cache", *checkouts, *ratio)
    for n_tasks, target in FIRST_FIT_TARGETS.items():
        script = FIRST_FIT.format(n_tasks=n_tasks)
        turns = [
            [float(run(script, checkout=checkout)[1]) for checkout in checkouts.values()]
            for _ in range(rounds)
        ]
        times = [statistics.median(seconds) for seconds in zip(*turns, strict=True)]
        verdict = [f"{times[0] / times[1]:.2f}", target] if ratio else []
        print_row(f"100 × {n_tasks:,}", *map(duration, times), *verdict)


def many_shapes() -> None:
    print_header("Simulated tables of different shapes", "Memory", "Memory maps")
    for line in run(MANY_SHAPES)[1].splitlines():
        count, pages, maps = map(int, line.split())
        print_row(count, f"{pages * os.sysconf('SC_PAGE_SIZE') / 1e6:,.0f} MB", f"{maps:,}")


def default_beside(tables: dict[str, Path], checkouts: dict[str, Path], rounds: int) -> None:
    """The same script with `jc.aggregate`, on each checkout in turn. The gold is made up."""
    three = [tables[name] for name in THREE]
    print_header("`jc.aggregate` on three tables", *checkouts)
    for name, script, is_kept in (
        ("empty cache", AGGREGATE, False),
        ("empty cache, with gold", WITH_GOLD, False),
        ("filled cache", AGGREGATE, True),
    ):
        with tempfile.TemporaryDirectory() as folder:
            cache = Path(folder) if is_kept else None
            times = [
                [run(script, *three, cache=cache, checkout=path)[0] for path in checkouts.values()]
                for _ in range(is_kept + rounds)
            ][is_kept:]
        print_row(name, *(f"{statistics.median(one):.2f} s" for one in zip(*times, strict=True)))


def write_tables(folder: Path) -> dict[str, Path]:
    for name, one in real_sets().items():
        one.votes.to_csv(folder / f"{name}.csv", index=False)
    return {name: folder / f"{name}.csv" for name in real_sets()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["script", "default", "sets", "fit", "shapes"])
    parser.add_argument("--beside", type=Path, help="another checkout, to time in the same run")
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    checkouts = {"this checkout": HERE} | ({"the other": given.beside} if given.beside else {})
    print(hardware())
    with tempfile.TemporaryDirectory() as folder:
        parts = {
            "script": lambda: three_tables(write_tables(Path(folder)), given.rounds),
            "default": lambda: default_beside(write_tables(Path(folder)), checkouts, given.rounds),
            "sets": lambda: all_tables(write_tables(Path(folder)), checkouts),
            "fit": lambda: first_fit(checkouts, given.rounds),
            "shapes": many_shapes,
        }
        for name in [given.only] if given.only else parts:
            parts[name]()


if __name__ == "__main__":
    main()
