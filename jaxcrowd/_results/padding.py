"""From a `Problem` to arrays in the layout that suits it, at a shape that programs share.

Padding is unanswered tasks, silent workers and unchosen classes, all at the end.
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jaxcrowd._compiling.programs import SMALL_INPUT
from jaxcrowd._errors import InputError
from jaxcrowd._methods.base import Method
from jaxcrowd._methods.hints import GoldTasks, Hints
from jaxcrowd._results.fitted import Model
from jaxcrowd._results.problem import PER_TASK, Problem
from jaxcrowd._table.vote_table import Codes, VoteTable
from jaxcrowd._votes.containers import DenseVotes, SoftVotes, SparseVotes, Votes
from jaxcrowd._votes.reductions.dense import DenseTable


class Capacity(NamedTuple):
    workers: int
    tasks: int
    classes: int
    votes: int | None  # None for a full table


_PANEL, _CROWD = 64, 256  # numbers of workers that cost little as padding
_FEW_VOTES = 2**15
# A table of ordinary size takes the first of these that holds it. Each costs a compilation, and
# its padding costs time in every round: workers × classes² and tasks × classes. Multiples of 32
# compile to the shortest loops, and powers of two thrash the cache.
_SMALL = Capacity(480, 4096, 4, _FEW_VOTES)
_LARGE = Capacity(1056, 20_000, 4, 2**19)
_ORDINARY = (
    _SMALL,
    _SMALL._replace(classes=6),
    _SMALL._replace(classes=10),
    _LARGE,
    _LARGE._replace(workers=_PANEL, classes=10),
    _LARGE._replace(classes=6),
    _LARGE._replace(classes=10),
)
_DENSE_SHARE = 0.25  # Of the cells that hold a vote.
_DENSE_CLASSES = 16  # A full table costs a pass for each class.
_SMALLEST = 8
_SIZES_PER_DOUBLING = 8
_GOLD_TASKS = 512  # any amount of gold up to this shares one program


class Padded(NamedTuple):
    votes: Votes
    hints: Hints
    shape: Capacity
    n_classes: int  # of the problem
    shortlist: Codes | None = None  # the class of each task's each column, if they differ by task

    def listed(self, log_probabilities: NDArray) -> NDArray[np.floating]:
        """A program's log-probabilities as a `Posterior` lists them."""
        if self.shortlist is None:
            return log_probabilities[:, : self.n_classes]
        listed = np.array(log_probabilities[:, : self.shortlist.shape[1]])
        listed[:, 0] -= np.log(max(self.n_classes - listed.shape[1] + 1, 1))  # of each, not of all
        return listed


def pad(problem: Problem, method: Method) -> Padded:
    """For a fit by this method."""
    table, n_classes, shortlist = problem.table, problem.table.n_classes, None
    by_class = problem.class_prior, problem.warm_start, problem.chances
    if all(known is None for known in by_class) and method.takes_shortlist(
        table.n_tasks, n_classes
    ):
        problem, shortlist = _shortlisted(problem)
    is_plain = shortlist is None and problem.chances is None
    shape = capacity(problem.table, method if is_plain else None)
    padded = _at_shape(problem, shape, n_classes, shortlist)
    if not method.traits.cross_fits:
        return padded
    # What learns from gold is a sixth of such a program, which a fit without gold need not compile.
    gold: Any = {"gold_tasks": _gold_tasks(problem, shape)} if problem.n_gold else {"gold": None}
    return padded._replace(hints=padded.hints._replace(**gold))


def pad_for_model(problem: Problem, model: Model) -> Padded:
    """For a fitted model's predictor. All unseen workers share one place, past its padding."""
    newcomer, n_classes, shortlist = len(model.worker_shares), problem.table.n_classes, None
    width = model.padded_classes or max(2, n_classes)
    if model.shortlisted:
        problem, shortlist = _shortlisted(problem)
        width = shortlist.shape[1]
    table = problem.table
    worker = np.where(table.worker < len(model.workers), table.worker, newcomer)
    if problem.chances is not None and (worker == newcomer).any():
        raise InputError("Soft votes must come from the workers that the fit has seen.")
    table = dataclasses.replace(table, worker=worker, has_repeats=True)
    shape = capacity(table)._replace(workers=newcomer + 1, classes=width)
    return _at_shape(problem.replace(table=table, class_prior=None), shape, n_classes, shortlist)


def _at_shape(problem: Problem, shape: Capacity, n_classes: int, shortlist: Codes | None) -> Padded:
    votes = to_votes(problem.table, shape) if problem.chances is None else _soft(problem, shape)
    hints = to_hints(problem, shape)
    if shortlist is not None:
        others: Any = np.float32(n_classes - shortlist.shape[1] + 1)
        listed = _padded(shortlist, shape.tasks, shape.classes, fill=-1)
        hints = hints._replace(others=others, shortlist=listed)
    return Padded(votes, hints, shape, n_classes, shortlist)


def _shortlisted(problem: Problem) -> tuple[Problem, Codes]:
    """Each task numbers its own answers from 1, so memory follows the votes and not the classes.

    Column 0 stands for most classes that nobody chose, and each spare column for one more.
    """
    table, gold = problem.table, np.full(problem.table.n_tasks, -1, np.int32)
    gold = gold if problem.gold is None else problem.gold.copy()
    known = np.flatnonzero(gold >= 0)
    task = np.concatenate([table.task, known]).astype(np.int64)
    cells = task * table.n_classes + np.concatenate([table.label, gold[known]])
    cells, cell = np.unique(cells, return_inverse=True)
    task, label = np.divmod(cells, table.n_classes)
    column = (np.arange(len(cells)) - np.searchsorted(task, task) + 1).astype(np.int32)
    width = min(max(_SMALLEST, 1 << int(column.max()).bit_length()), table.n_classes + 1)

    classes = np.full((table.n_tasks, width), -1, np.int32)
    classes[task, column] = label
    label, gold[known] = np.split(column[cell], [table.n_votes])
    # As with repeats, the votes stay a list, in which each can look up its class.
    table = dataclasses.replace(table, label=label, classes=pd.RangeIndex(width), has_repeats=True)
    return problem.replace(table=table, gold=gold), classes


def _gold_tasks(problem: Problem, shape: Capacity) -> GoldTasks:
    is_gold = np.asarray(problem.gold) >= 0
    part = problem.take(is_gold)
    n_tasks = bucket(part.table.n_tasks, cheap=_GOLD_TASKS)
    shape = shape._replace(tasks=n_tasks, votes=bucket(part.table.n_votes, cheap=_FEW_VOTES))
    votes: Any = to_votes(part.table, shape) if part.chances is None else _soft(part, shape)
    return GoldTasks(votes, _padded(np.flatnonzero(is_gold), n_tasks, fill=-1))


def _soft(problem: Problem, shape: Capacity) -> SoftVotes:
    """The table says which votes count, and its ids are the places in the user's array."""
    table, chances = problem.table, np.asarray(problem.chances)
    if chances.shape[2] != table.n_classes or not table.classes.is_monotonic_increasing:
        raise InputError("Soft votes fix their classes and their order. Add none to them.")
    padded: Any = np.zeros((shape.workers, shape.tasks, shape.classes), np.float32)
    given = chances[table.task, table.workers.to_numpy()[table.worker]]
    padded[table.worker, table.task, : table.n_classes] = given
    return SoftVotes(padded)


def bucket(size: int, *, cheap: int) -> int:
    """`size` rounded up: to `cheap` if that holds it, and otherwise by an eighth at most."""
    step = max(_SMALLEST, (1 << (size - 1).bit_length()) // (2 * _SIZES_PER_DOUBLING))
    return cheap if size <= cheap else -(-size // step) * step


def capacity(table: VoteTable, method: Method | None = None) -> Capacity:
    """The sizes to which a table is padded for `method`. One class gets a second."""
    n_classes = max(2, table.n_classes)
    sizes = Capacity(table.n_workers, table.n_tasks, n_classes, table.n_votes)
    if method is not None and method.traits.pads_classes:
        for shape in _ORDINARY:
            if _holds(shape, sizes):
                return shape

    n_workers = bucket(table.n_workers, cheap=_PANEL)
    n_tasks = bucket(table.n_tasks, cheap=_SMALL.tasks)
    is_full = table.n_votes >= _DENSE_SHARE * table.n_tasks * table.n_workers
    is_dense = is_full and n_classes <= _DENSE_CLASSES and not table.has_repeats
    n_votes = bucket(table.n_votes, cheap=_FEW_VOTES)
    if method is not None and method.traits.pads_tightly:
        n_workers = bucket(table.n_workers, cheap=_SMALLEST)
    elif not is_dense and _holds(Capacity(_CROWD, _SMALL.tasks, n_classes, _FEW_VOTES), sizes):
        n_workers = _CROWD
    return Capacity(n_workers, n_tasks, n_classes, None if is_dense else n_votes)


def _holds(shape: Capacity, sizes: Capacity) -> bool:
    return bool(np.less_equal(np.array(sizes), np.array(shape)).all())


def to_votes(table: VoteTable, shape: Capacity | None = None) -> Votes:
    shape = shape or capacity(table)
    if shape.votes is None:
        labels: Any = np.full((shape.workers, shape.tasks), -1, np.int8)
        labels[table.worker, table.task] = table.label
        votes = DenseVotes(labels, shape.classes)
        # Bit arithmetic would take seconds to compile, and save a small table milliseconds.
        return DenseTable(votes, may_pack=False) if labels.size <= SMALL_INPUT else votes
    return SparseVotes(
        _padded(table.task, shape.votes, fill=shape.tasks - 1),  # Still sorted by task.
        _padded(table.worker, shape.votes, fill=shape.workers - 1),
        _padded(table.label, shape.votes, fill=-1),
        shape.tasks,
        shape.workers,
        shape.classes,
    )


def to_hints(problem: Problem, shape: Capacity) -> Hints:
    """What the user knows. Without gold it is blank, so that one program serves both cases."""
    fields = {}
    for name, rows in ({"gold": np.zeros(0, np.int32)} | problem.per_task()).items():
        if (kind := PER_TASK[name])["is_hint"]:
            widths = (shape.classes,) if kind["by_class"] else rows.shape[1:]
            fields[name] = _padded(rows, shape.tasks, *widths, fill=kind["blank"])
    is_real: Any = np.arange(shape.classes) < max(2, problem.table.n_classes)
    return Hints(**fields, class_prior=_padded(problem.class_prior, shape.classes), classes=is_real)


def _padded(values: NDArray | None, *shape: int, fill: int = 0) -> Any:
    if values is None:
        return None
    widths = [(0, full - size) for full, size in zip(shape, values.shape, strict=True)]
    padded = np.pad(values, widths, constant_values=fill)
    return padded.astype(np.int32 if values.dtype.kind == "i" else values.dtype, copy=False)
