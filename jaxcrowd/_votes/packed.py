"""Reductions of ±1 votes by bit arithmetic: the fast ones on a CPU."""

from collections.abc import Callable
from typing import TypeVar

import jax.numpy as jnp
from jax import Array, lax

from jaxcrowd._pytree import pytree
from jaxcrowd._votes import bits
from jaxcrowd._votes.bit_pairs import count_pairs
from jaxcrowd._votes.bit_sums import count_rows, sum_rows, union
from jaxcrowd._votes.blocked import Blocked
from jaxcrowd._votes.blocks import materialise, pad_last, throughout_batch
from jaxcrowd._votes.column_sums import sum_columns
from jaxcrowd._votes.layout import PairCounts
from jaxcrowd._votes.planes import Planes

T = TypeVar("T")


@pytree
class BitPlanes(Blocked):
    """The reductions that are not written here remain matrix products."""

    planes: Planes

    def real(self) -> bits.Plane:
        return bits.first_bits(self.n_tasks, self.planes.lanes)

    def row(self, mask: Array) -> bits.Plane:
        lanes = self.planes.lanes
        if lanes == 1:
            return bits.pack_bits(mask)
        padded = pad_last(mask.astype(jnp.uint8), bits.whole_runs(self.n_tasks, lanes))
        return bits.pack_by_bytes(materialise(padded)[None], lanes)[0]

    def if_complete(self, complete: Callable[[], T], otherwise: Callable[[Array], T]) -> T:
        """Take a shortcut if no vote is missing, or else go by the plane of present votes."""
        present = self.planes.present
        if present is None:
            return complete()
        full = throughout_batch(self.planes.complete[0])
        return lax.cond(full, complete, lambda: otherwise(present))

    def of_kept(self, by_worker: Array) -> Array:
        return by_worker if self.kept is None else jnp.where(self.kept, by_worker, 0)

    @property
    def invalid(self) -> Array:  # type: ignore[override]
        def stray(present: Array) -> Array:
            return (union(lambda x, p: x & ~p, self.planes.positive, present) & self.real()).any()

        return self.if_complete(lambda: jnp.array(False), stray)[None]

    def pair_counts(self, task_weights: Array | None = None) -> PairCounts:
        if task_weights is not None and task_weights.dtype != bool:
            return super().pair_counts(task_weights)
        positive = self.planes.positive
        chosen = self.real() if task_weights is None else self.row(task_weights)

        def complete() -> PairCounts:
            differ = count_pairs(jnp.bitwise_xor, chosen, positive)
            overlap = jnp.full_like(differ, bits.popcount(chosen).sum(dtype=jnp.int32))
            return PairCounts(overlap - 2 * differ, overlap)

        def incomplete(present: Array) -> PairCounts:
            overlap = count_pairs(jnp.bitwise_and, chosen, present)
            differ = count_pairs(lambda x, y, p, q: (x ^ y) & p & q, chosen, positive, present)
            return PairCounts(overlap - 2 * differ, overlap)

        counts = self.if_complete(complete, incomplete)
        if self.kept is None:
            return counts
        both = self.kept[:, None] & self.kept[None]
        return PairCounts(*(jnp.where(both, count, 0) for count in counts))

    def sum_rows(self, weights: Array, positive: Array | None, present: Array | None) -> Array:
        return sum_rows(weights, positive, present, self.planes.lanes)

    def sum_columns(self, scores: Array, positive: Array | None, present: Array | None) -> Array:
        lanes = self.planes.lanes
        scores = pad_last(scores.astype(self.dtype), bits.whole_runs(self.n_tasks, lanes))
        return sum_columns(scores, positive, present, lanes)

    def tally(self, weights: Array) -> Array:
        positive, weights = self.planes.positive, self.of_kept(weights)
        return self.if_complete(
            lambda: self.sum_rows(weights, positive, None),
            lambda present: self.sum_rows(weights, positive, present),
        )[None, : self.n_tasks]

    def worker_tally(self, scores: Array) -> Array:
        positive = self.planes.positive
        totals = self.if_complete(
            lambda: self.sum_columns(scores[0], positive, None),
            lambda present: self.sum_columns(scores[0], positive, present),
        )
        return self.of_kept(totals)

    def coverage(self, weights: Array) -> Array:
        weights = self.of_kept(weights)
        return self.if_complete(
            lambda: jnp.full(self.n_tasks, weights.sum()),
            lambda present: self.sum_rows(weights, None, present)[: self.n_tasks],
        )

    def worker_coverage(self, task_weights: Array) -> Array:
        def incomplete(present: Array) -> Array:
            if task_weights.dtype != bool:
                return self.sum_columns(task_weights, None, present)
            chosen = self.row(task_weights)[None]
            return count_rows(jnp.bitwise_and, present, chosen).astype(self.dtype)

        totals = self.if_complete(
            lambda: jnp.full(self.n_workers, task_weights.sum(), self.dtype), incomplete
        )
        return self.of_kept(totals)

    def worker_margins(self, labels: Array) -> Array:
        planes = self.planes.positive, self.row(labels == 1)[None], self.row(labels >= 0)[None]
        wrong = self.if_complete(
            lambda: count_rows(lambda x, y, q: (x ^ y) & q, *planes),
            lambda present: count_rows(lambda x, y, q, p: (x ^ y) & q & p, *planes, present),
        )
        return self.worker_coverage(labels >= 0) - 2 * self.of_kept(wrong).astype(self.dtype)

    def disputed(self) -> Array:
        positive = self.planes.positive

        def among(present: Array) -> Array:
            yes = union(jnp.bitwise_and, positive, present)
            return yes & union(lambda x, p: ~x & p, positive, present)

        if self.kept is None:
            both = self.if_complete(lambda: union(lambda x: x ^ positive[:1], positive), among)
        else:
            present = self.real()[None] if self.planes.present is None else self.planes.present
            both = among(jnp.where(self.kept[:, None], present, 0))
        return bits.unpack_bits(both, self.n_tasks, self.planes.lanes)
