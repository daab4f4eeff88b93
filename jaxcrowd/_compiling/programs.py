"""`jax.jit` for a first answer in seconds, and for a process that lives long."""

import collections
import contextlib
import functools
import inspect
import logging
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec, Protocol, TypeVar, runtime_checkable

import jax
import numpy as np
from jax.extend.core import find_top_trace

from jaxcrowd._compiling import cache
from jaxcrowd._numerics import LONGEST_SUM

P = ParamSpec("P")
R = TypeVar("R")

# A program holds up to 800 memory maps, and LLVM aborts the process at Linux's limit of 65,530.
# With this bound, 300 tables of different shapes levelled off at 21,000 maps and 2.1 GB.
MAX_PROGRAMS = 32
SMALL_INPUT = 2**21  # numbers in all. Up to here, compiling takes longer than many calls
QUIET_SECONDS = 2.0

_recent: collections.OrderedDict[Any, Callable[..., Any]] = collections.OrderedDict()
_lock = threading.Lock()


@runtime_checkable
class Sized(Protocol):
    """An argument that says how long the axes are that a program sums over."""

    n_workers: int
    n_tasks: int


def program(
    *static: str, on_disk: bool = True, small: int = SMALL_INPUT, hoists: bool = True
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Jit a function, whose `static` arguments select a program.

    Only the latest programs stay in memory. `on_disk` keeps them for later processes too, and is
    for arguments on the host or on the default device. Up to `small` numbers of input, it is
    compiled quickly rather than well. Unless it `hoists`, that also leaves in each loop what does
    not change: with nested loops, moving it takes a tenth of the compiler's time.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        signature, shared = inspect.signature(function), jax.jit(function, static_argnames=static)
        defaults = {name: signature.parameters[name].default for name in static}

        @functools.wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            arrays: Any = defaults | (signature.bind(*args, **kwargs).arguments if args else kwargs)
            options = {name: arrays.pop(name) for name in static}
            leaves, tree = jax.tree.flatten(arrays)
            if _is_transformed(leaves):
                return shared(**arrays, **options)
            shapes = tree, *((np.shape(x), getattr(x, "dtype", type(x))) for x in leaves)
            typed = (*options.values(), *map(type, options.values()))  # since 1 == 1.0 == True
            # A jitted function follows JAX's settings by itself, and a compiled one does not.
            key = function, shapes, typed, on_disk and cache.jax_settings()
            with _lock:
                if (known := _recent.get(key)) is not None:
                    _recent.move_to_end(key)
            if known is not None:
                return known(**arrays)

            # A new function object, so that JAX forgets the program when we drop it.
            bound: Any = functools.partial(function, **options)
            size = sum(map(_count_numbers, leaves))
            made: Any = jax.jit(bound, compiler_options=_options(size <= small, arrays, hoists))
            with announced():
                if on_disk:
                    lower = functools.partial(made.lower, **arrays)
                    described = _describe_call(function, options, leaves, tree)
                    made = cache.compile_once(function.__name__, lower, described)
                result = made(**arrays)
            with _lock:
                _recent[key] = made
                if len(_recent) > MAX_PROGRAMS:
                    _recent.popitem(last=False)
            return result

        return call

    return decorate


@contextlib.contextmanager
def announced() -> Iterator[None]:
    """On a terminal, say why the wait is long."""
    message = "jaxcrowd is compiling for votes of this size. Later calls will be quick."
    timer = threading.Timer(QUIET_SECONDS, logging.getLogger("jaxcrowd").warning, [message])
    if sys.stderr is not None and sys.stderr.isatty():
        timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _per_entry(leaf: Any) -> int:
    return 32 if getattr(leaf, "dtype", None) == np.uint32 else 1  # packed votes


def _count_numbers(leaf: Any) -> int:
    return np.size(leaf) * _per_entry(leaf)


def _options(quick: bool, arrays: Any, hoists: bool) -> dict[str, Any]:
    """For a CPU's compiler. The quick ones halve its time."""
    if jax.default_backend() != "cpu":
        return {}
    if not quick:
        return {"xla_cpu_prefer_vector_width": 512}  # a quarter faster, where there is AVX-512
    unoptimised = jax.config.values["jax_disable_most_optimizations"]
    # These passes hand small loops to threads, and add kernels to each sum. A long sum needs them.
    passes = "cpu-parallel-task-assigner" + ",tree_reduction_rewriter" * _sums_are_short(arrays)
    passes += ",while-loop-invariant-code-motion" * (not hoists)
    options = {
        "xla_backend_optimization_level": 0 if unoptimised else 1,
        "xla_llvm_disable_expensive_passes": True,
        "xla_disable_hlo_passes": passes,
    }
    return options | (
        {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}
    )


def _sums_are_short(arrays: Any) -> bool:
    """Whether running sums keep their digits."""

    def sizes(node: Any) -> tuple[int, ...]:
        if isinstance(node, Sized):
            return node.n_workers, node.n_tasks
        return tuple(size * _per_entry(node) for size in np.shape(node))

    nodes = jax.tree.leaves(arrays, is_leaf=lambda node: isinstance(node, Sized))
    return all(size <= LONGEST_SUM for node in nodes for size in sizes(node))


def _is_transformed(leaves: list[Any]) -> bool:
    """Whether the call is part of a program of the user's, or under their mesh."""
    with jax.core.eval_context():
        outermost = find_top_trace(())
    return (
        find_top_trace(()) is not outermost
        or jax.config.jax_disable_jit  # type: ignore[attr-defined]
        or not jax.sharding.get_abstract_mesh().empty
        or any(isinstance(leaf, jax.core.Tracer) for leaf in leaves)
    )


def _describe_call(function: Any, options: dict[str, Any], leaves: Any, tree: Any) -> str | None:
    """All that selects the program, or None if the call involves a user's class or function."""
    try:
        static = _describe((options, tree))
    except TypeError:
        return None
    return repr((function.__module__, function.__qualname__, static, [*map(jax.typeof, leaves)]))


def _describe(value: Any) -> Any:
    """Plain values only. A repr may leave out fields, and never shows a user's code."""
    kind = type(value)
    if kind in (bool, int, float, str, type(None)) or isinstance(value, np.dtype | np.generic):
        return value
    if isinstance(value, jax.tree_util.PyTreeDef):
        return _describe((value.node_data(), value.children()))
    if isinstance(value, type) and value.__module__.partition(".")[0] in ("builtins", "jaxcrowd"):
        return value.__module__, value.__qualname__
    if isinstance(value, tuple | list | dict):
        items = value.items() if isinstance(value, dict) else value
        return _describe(kind), *map(_describe, items)
    if kind.__module__.partition(".")[0] == "jaxcrowd":
        return _describe((kind, vars(value)))
    raise TypeError(kind)
