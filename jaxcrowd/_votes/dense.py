"""Dense hard votes: ±1 integers, bit planes or class labels, left as the user gave them."""

import dataclasses
from typing import Self

from jaxtyping import Array, Bool

from jaxcrowd._pytree import pytree, static
from jaxcrowd._votes.backend import BACKENDS, Backend
from jaxcrowd._votes.blocked import Blocked
from jaxcrowd._votes.cells import Cells, Table
from jaxcrowd._votes.containers import PackedVotes
from jaxcrowd._votes.forwarding import PerBackend, Reduction
from jaxcrowd._votes.heads import MOST_WORKERS, Heads, count_heads
from jaxcrowd._votes.layout import Layout
from jaxcrowd._votes.packed import BitPlanes
from jaxcrowd._votes.planes import Planes, planes_of

# Below these sizes, bit arithmetic saves less than it costs to compile.
FEWEST_VOTES_FOR_BITS = 2**17
FEWEST_TASKS_TO_PACK = 512


@pytree
class DenseTable(Table, PerBackend):
    source: Cells
    kept: Bool[Array, " workers"] | None = None
    planes: Planes | None = None  # packed once for a CPU's reductions. Elsewhere XLA drops it
    heads: Array | None = None  # likewise counted once, for a fit that only counts heads
    may_pack: bool = static(default=True)

    @classmethod
    def of(cls, source: Cells) -> Self:
        cpu = BACKENDS["cpu"]
        return cls(source, None, planes_of(cpu, source) if cls(source).suits_bits(cpu) else None)

    def suits_bits(self, backend: Backend) -> bool:
        packable = isinstance(self.source, PackedVotes) or self.n_tasks >= FEWEST_TASKS_TO_PACK
        many = self.n_workers * self.n_tasks * backend.batch >= FEWEST_VOTES_FOR_BITS
        is_binary = self.n_classes == 2
        return backend.platform == "cpu" and is_binary and self.may_pack and packable and many

    def for_head_counts(self) -> Self:
        is_packed = isinstance(self.source, PackedVotes)
        if is_packed or self.n_classes > 2 or self.n_workers > MOST_WORKERS:
            return self
        return dataclasses.replace(self, planes=None, heads=count_heads(self.source))

    def on(self, backend: Backend) -> Layout:
        if backend.platform == "cpu" and self.heads is not None and self.kept is None:
            return Heads(self.source, None, backend, self.heads)
        if not self.suits_bits(backend):
            return Blocked(self.source, self.kept, backend)
        planes = self.planes or planes_of(backend, self.source)
        return BitPlanes(self.source, self.kept, backend, planes)

    @property
    def invalid(self) -> Array:  # type: ignore[override]
        return self.per_worker(_invalid)

    def head_count(self) -> Array:
        return self.per_task(Reduction("head_count"))

    def votes_per_task(self) -> Array:
        return self.per_task(Reduction("votes_per_task"))


def _invalid(votes: Layout, _: None) -> Array:
    return votes.invalid
