"""How the classes find their rows in the confusion model's tables.

Up to a few hundred classes, each has its own row. Past that, class k shares row k mod n with
others. Classes of one row have the same biases and confusions, but remain different answers. So one
model serves any number of classes, and loses detail only as fast as the rows fill up.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float

from jaxcrowd._methods.hints import Hints
from jaxcrowd._numerics import einsum, matmul, safe_divide
from jaxcrowd._votes.layout import Layout
from jaxcrowd._votes.reductions.sparse import VoteList, take
from jaxcrowd._votes.sums import gather, segment_sum

ByTask = Float[Array, "classes tasks"]
ByWorker = Float[Array, "rows workers"]
Square = Float[Array, "rows rows"]  # by answer and true class
BINS = 2**16  # in which listed classes are counted, since a program does not know their number


class Answers(NamedTuple):
    counts: ByWorker  # how often each worker answered with a class of each row
    is_single: Bool[Array, " workers"]  # whether they always chose the same class
    variety: Float[Array, " rows"]  # one over the chance that two answers in the row are equal


class Rows:
    """`shares`, `coverage` and `confusions` read a table. The method after each fills one."""

    def __init__(self, votes: Layout, hints: Hints, n_rows: int) -> None:
        self.votes, self.n_rows = votes, n_rows
        self.columns = hints.class_sizes(votes)[:, None]  # the classes that each stands for
        self.sizes = self._fold(self.columns[:, 0])  # the classes in each row

    @property
    def are_classes(self) -> bool:
        """Whether each class has a row of its own, and each task a column for it."""
        return self.n_rows == self.votes.n_classes

    def _spread(self, table: Array) -> Array:
        return table if self.are_classes else table[self._of_classes()]

    def _fold(self, values: Array) -> Array:
        return values if self.are_classes else segment_sum(values, self._of_classes(), self.n_rows)

    def _of_classes(self) -> Array:
        return jnp.arange(self.votes.n_classes, dtype=jnp.int32) % self.n_rows

    def answers(self) -> Answers:
        counts = self.votes.worker_sums(jnp.ones((self.votes.n_tasks, 1), self.votes.dtype))
        counts, variety = counts[..., 0].T, jnp.ones_like(self.sizes)
        if not self.are_classes:
            totals = counts.sum(1)
            variety = safe_divide(self._fold(totals) ** 2, self._fold(totals**2), 1)
        return Answers(self._fold(counts), counts.max(0) == counts.sum(0), variety)

    def shares(self, by_row: Float[Array, " rows"]) -> Float[Array, "classes #tasks"]:
        """Each row's share, divided equally among its classes."""
        return self._spread(by_row / self.sizes.clip(min=1))[:, None] * self.columns

    def totals(self, posterior: ByTask) -> Float[Array, " rows"]:
        return self._fold(posterior.sum(1))

    def coverage(self, table: ByWorker) -> ByTask:
        """For each task and class, the sum over the task's workers."""
        return self._spread(jax.vmap(self.votes.coverage)(table))

    def worker_coverage(self, posterior: ByTask) -> ByWorker:
        return jax.vmap(self.votes.worker_coverage)(self._fold(posterior))

    def confusions(self, table: Square, counts: ByTask) -> ByTask:
        """For each task and class, the sum over the votes for other classes."""
        if self.are_classes:  # The diagonal is then 0.
            return matmul(table.T, counts)
        right = self._spread(jnp.diagonal(table))[:, None] * counts
        return self._spread(matmul(table.T, self._fold(counts))) - right

    def confused(self, posterior: ByTask, counts: ByTask) -> Square:
        pairs = einsum("lj,kj->lk", self._fold(counts), self._fold(posterior))
        right = pairs if self.are_classes else self.totals(posterior * counts)[None]
        return pairs - right * np.eye(self.n_rows, dtype=pairs.dtype)


class ListedRows(Rows):
    """For tasks that list only their own answers. Any other class reads the mean of the rows."""

    votes: VoteList

    def __init__(self, votes: VoteList, hints: Hints, n_rows: int) -> None:
        self.votes, self.n_rows = votes, n_rows
        self.columns = hints.class_sizes(votes)[:, None]
        n_classes, listed = self.columns.sum(), jnp.asarray(hints.shortlist).T
        self.sizes = jnp.ceil((n_classes - jnp.arange(n_rows, dtype=votes.dtype)) / n_rows)
        self.weights = self.sizes / n_classes
        self.listed, self.row = listed, jnp.where(listed < 0, n_rows, listed % n_rows)

    @property
    def are_classes(self) -> bool:
        return False

    def _with_mean(self, table: Array) -> Array:
        return jnp.concatenate([table, einsum("r,r...->...", self.weights, table)[None]])

    def _without_mean(self, sums: Array) -> Array:
        return sums[:-1] + einsum("r,...->r...", self.weights, sums[-1])

    def _by_worker(self, values: Array, row: Array) -> Array:
        """The votes' values, summed by their row and worker."""
        n_workers, worker = self.votes.n_workers, self.votes.worker
        cell = jnp.where(worker < n_workers, row * n_workers + worker, -1)
        return segment_sum(values, cell, (self.n_rows + 1) * n_workers).reshape(-1, n_workers)

    def answers(self) -> Answers:
        votes = self.votes
        chosen, ones = (
            take(self.listed, votes.label, votes.task),
            jnp.ones_like(votes.task, votes.dtype),
        )
        row, bin_ = chosen % self.n_rows, jnp.where(votes.task < votes.n_tasks, chosen % BINS, -1)
        counts = self._by_worker(ones, row)[:-1]
        alike = gather(segment_sum(ones, bin_, BINS), bin_)
        low, high = (
            extreme(chosen, votes.worker, votes.n_workers)
            for extreme in (jax.ops.segment_min, jax.ops.segment_max)
        )
        variety = safe_divide(counts.sum(1) ** 2, segment_sum(alike, row, self.n_rows), 1)
        return Answers(counts, low >= high, variety)

    def shares(self, by_row: Array) -> ByTask:
        each = self._with_mean(by_row / self.sizes.clip(min=1))[self.row] * self.columns
        return each / each.sum(0, keepdims=True)

    def totals(self, posterior: ByTask) -> Float[Array, " rows"]:
        return self._without_mean(segment_sum(posterior.ravel(), self.row.ravel(), self.n_rows + 1))

    def coverage(self, table: ByWorker) -> ByTask:
        votes, table = self.votes, self._with_mean(table)

        def of_column(row: Array) -> Array:
            values = take(table, take(row, votes.task), votes.worker)
            return segment_sum(values, votes.task, votes.n_tasks)

        return lax.map(of_column, self.row)

    def worker_coverage(self, posterior: ByTask) -> ByWorker:
        def add_column(sums: Array, column: tuple[Array, Array]) -> tuple[Array, None]:
            return sums + self._by_worker(*(take(x, self.votes.task) for x in column)), None

        zeros = jnp.zeros((self.n_rows + 1, self.votes.n_workers), posterior.dtype)
        return self._without_mean(lax.scan(add_column, zeros, (posterior, self.row))[0])

    def _others(self, column: Array, counts: ByTask) -> ByTask:
        return jnp.where(jnp.arange(len(counts), dtype=jnp.int32)[:, None] == column, 0, counts)

    def confusions(self, table: Square, counts: ByTask) -> ByTask:
        table = self._with_mean(table.T)

        def of_column(column: Array) -> Array:
            values = take(table, self.row[column][None], self.row)
            return jnp.sum(values * self._others(column, counts), 0)

        return lax.map(of_column, jnp.arange(len(counts), dtype=jnp.int32))

    def confused(self, posterior: ByTask, counts: ByTask) -> Square:
        n = self.n_rows + 1

        def add_column(column: Array, sums: Array) -> Array:
            values = posterior[column][None] * self._others(column, counts)
            cell = self.row[column][None] * n + self.row
            return sums + segment_sum(values.ravel(), cell.ravel(), n * n)

        sums = lax.fori_loop(0, len(counts), add_column, jnp.zeros(n * n, counts.dtype))
        return self._without_mean(sums.reshape(n, n)[:, :-1]).T


def rows_of(votes: Layout, hints: Hints, n_rows: int) -> Rows:
    if hints.shortlist is None:
        return Rows(votes, hints, n_rows)
    assert isinstance(votes, VoteList)
    return ListedRows(votes, hints, n_rows)
