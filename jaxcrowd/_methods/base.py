"""What a method is."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxcrowd._checks import as_array, check_count
from jaxcrowd._errors import InputError
from jaxcrowd._methods.hints import Hints
from jaxcrowd._methods.outcome import Description, Outcome, Skills
from jaxcrowd._methods.predictor import WeightRule
from jaxcrowd._methods.two_step import two_step
from jaxcrowd._spectral.groups import Group
from jaxcrowd._status import Status, flag
from jaxcrowd._votes.convert import as_container
from jaxcrowd._votes.layout import Layout, PairCounts
from jaxcrowd._votes.vote import expected_reliabilities, nitzan_paroush_weights

T = TypeVar("T")


@dataclass_transform(frozen_default=True, eq_default=False)
def method_options(cls: type[T]) -> type[T]:
    """Declare a method whose fields are its options. It keeps the equality of `Method`."""
    return dataclasses.dataclass(frozen=True, eq=False)(cls)


def call_user(function: Callable[..., T], wanted: str, *args: Any) -> T:
    """Call a user's function. If it cannot take `args`, the error shows the `wanted` signature."""
    try:
        return function(*args)
    except TypeError:
        try:  # Only after the call, since a decorator may misstate the signature.
            inspect.signature(function).bind(*args)
        except TypeError as mismatch:
            name = getattr(function, "__qualname__", type(function).__name__)
            raise InputError(f"{name} must take {wanted}: {mismatch}.") from None
        except ValueError:  # It has no signature.
            pass
        raise


@dataclasses.dataclass(frozen=True, kw_only=True)
class Traits:
    """What the fit needs to know of a method. The defaults suit most.

    Attributes:
        n_types: the number of task types unless the user gives one. None: the method chooses.
        in_paper: whether it is one of the paper's, to which `fit` and the studies give two types.
        finds_types: whether its `label` finds types in its own way, without the two-step fit.
        infers_types: whether it takes types that are known for only some of the tasks.
        uses_pairs: whether `learn` needs each type's pair counts, which are then found together.
        uses_start: whether it begins from `Hints.warm_start`.
        gives_posterior: whether its probabilities are meant as such. If not, they only rank.
        maximises_likelihood: whether it fits a full model of the votes.
        cross_fits: whether it learns from gold whatever the votes, and gives `Outcome.held_out`.
        is_majority: whether its labels are majority vote's, which a table counts on the host.
        falls_back: whether it gives majority vote by itself where the votes show no skills.
        may_lose: whether to check its results for signs that majority vote would do better.
        pads_classes: whether it heeds `Hints.classes`, so that tables can share its programs.
        pads_tightly: whether each silent worker costs it much time.
        ordinal: whether it takes the classes for grades in order.
        differentiable: whether its fit has a gradient in soft votes. If not, asking is an error.
    """

    n_types: int | None = 1
    in_paper: bool = False
    finds_types: bool = False
    infers_types: bool = False
    uses_pairs: bool = False
    uses_start: bool = False
    gives_posterior: bool = True
    maximises_likelihood: bool = False
    cross_fits: bool = False
    is_majority: bool = False
    falls_back: bool = False
    may_lose: bool = True
    pads_classes: bool = False
    pads_tightly: bool = False
    ordinal: bool = False
    differentiable: bool = True

    def but(self, **changes: Any) -> "Traits":
        """A copy with these traits changed."""
        return dataclasses.replace(self, **changes)


class Method:
    """A way to turn votes into labels. For your own, subclass it and define one of three steps.

    `reliabilities` is the short way, for one number for each worker. `learn` gives any rule for
    the tasks of one type, such as confusion matrices. Both come with the clustering of tasks.
    `label` replaces the whole fit. Each is traced by `jax.jit`.

    An instance's attributes are its options. They select a compiled program, so they must be
    hashable, and two instances with equal options share one.

    Attributes:
        title: what summaries and reports call it.
        traits: what the fit needs to know of it.

    Examples:
        >>> import jaxcrowd as jc
        >>> class Equal(Method):
        ...     def reliabilities(self, votes, tasks):
        ...         return jnp.full(votes.n_workers, 0.5)
        >>> jc.fit(jnp.array([[1, -1], [1, -1], [-1, 1]]), Equal(), n_types=1).labels.tolist()
        [1, -1]
    """

    title: ClassVar[str] = "a method of your own"
    traits: ClassVar[Traits] = Traits()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        inherited = [step for step in ("learn", "label") if step not in vars(cls)]
        is_bypassed = any(getattr(cls, step) is not getattr(Method, step) for step in inherited)
        if "reliabilities" in vars(cls) and is_bypassed:
            raise InputError(
                f"{cls.__name__} defines reliabilities, which {cls.__mro__[1].__name__} would "
                "never call. Subclass Method itself."
            )

    def reliabilities(
        self, votes: Layout, tasks: Bool[Array, " tasks"]
    ) -> Float[Array, " workers"]:
        """Each worker's reliability, from -1 to 1, on the `tasks` of one type.

        For an accuracy p among K classes it is (K p - 1)/(K - 1), so a guess has 0.
        The fit then weighs the votes by Nitzan and Paroush's rule. On a table, workers and tasks
        without votes may pad the arrays.
        """
        raise InputError(
            f"{type(self).__name__} does not define reliabilities(votes, tasks). Define it in your "
            "subclass, or read a built-in method's from fit(X, method).reliabilities."
        )

    def learn(self, group: Group, hints: Hints) -> Skills:
        """The rule that labels the tasks of one type. By default, a vote by `reliabilities`."""
        votes = group.votes
        r = call_user(self.reliabilities, "(self, votes, tasks)", votes, group.tasks)
        if (r := as_array("The estimator's result", r)).shape != (votes.n_workers,):
            raise InputError(
                f"The estimator's result must have shape [workers], not {list(r.shape)}. Take the "
                "number from the votes that it is given, which silent workers may pad."
            )
        r = r.astype(votes.dtype)
        status = flag(Status.NOT_CONVERGED, ~jnp.isfinite(r) & (votes.votes_per_worker() > 0))
        r = jnp.clip(jnp.where(jnp.isfinite(r), r, 0), -1, 1)
        return optimal_vote(r, status, votes.n_classes, hints)

    def label(self, votes: Layout, n_types: int | None, hints: Hints) -> Outcome:
        """Score all the tasks. By default, cluster them by type and `learn` each type's rule.

        `n_types` is None only if the method's traits say that it chooses the number itself.
        """
        return two_step(votes, n_types or 1, hints, self.learn, pairs=self.traits.uses_pairs)

    def describe(self, predictor: Any, details: Any, hints: Hints) -> Description:
        """Put a fit to a table into words. It runs on the host, on the `Outcome`'s own fields."""
        return Description()

    def check_size(self, n_workers: int, n_tasks: int, n_classes: int, n_types: int) -> None:
        """Raise an `InputError` for what is past the method's limits."""

    def cost(self, n_workers: int, n_votes: int, n_classes: int) -> float:
        """Roughly the seconds that one type of task takes on a CPU, where that can be minutes."""
        return 0

    def takes_shortlist(self, n_tasks: int, n_classes: int) -> bool:
        """Whether, at this size, each task may number its own answers: see `Hints.others`.

        That saves memory with many classes. Those that nobody chose for a task then tie.
        """
        return False

    def is_majority_vote(self, n_types: int) -> bool:
        """Whether its labels with this many types are majority vote's."""
        return self.traits.is_majority

    def with_options(self, **options: Any) -> Self:
        """A copy in which those of these options that it has are set."""
        fields = getattr(self, "__dataclass_fields__", ())
        changes = {name: value for name, value in options.items() if name in fields}
        return dataclasses.replace(self, **changes) if changes else self  # type: ignore[type-var]

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other.__getstate__() == self.__getstate__()

    def __hash__(self) -> int:
        return hash((type(self), *vars(self).values()))

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({options})"


@method_options
class FromFunction(Method):
    """A user's `estimator(X, task_weights)`, which sees the votes in their public form."""

    estimator: Callable[..., Array]

    def reliabilities(self, votes: Layout, tasks: Array) -> Array:
        given = as_container(votes), tasks.astype(votes.dtype)
        return call_user(self.estimator, "(X, task_weights)", *given)


class Iterative(Method):
    """A method with the option `max_steps`, which `fit` may set."""

    max_steps: int

    def __post_init__(self) -> None:
        check_count("max_steps", self.max_steps)


class PairMethod(Method):
    """A method that needs only the pair counts. They are sums over tasks, so it can stream."""

    traits = Traits(uses_pairs=True)

    def reliabilities(self, votes: Layout, tasks: Array | None) -> Float[Array, " workers"]:
        return self._from_pairs(votes.pair_counts(tasks), votes.n_classes, votes.dtype)[0]

    def _from_pairs(
        self, counts: PairCounts, n_classes: int, dtype: jnp.dtype, start: Array | None = None
    ) -> tuple[Float[Array, " workers"], Int[Array, ""]]:
        """Reliabilities and a status. `start` is a guess at the reliabilities."""
        raise NotImplementedError

    def learn(self, group: Group, hints: Hints) -> Skills:
        votes, start = group.votes, None
        if self.traits.uses_start and hints.warm_start is not None:
            shares = jnp.where(group.tasks[:, None], hints.start(votes), 0)
            start = expected_reliabilities(votes, shares)
        r, status = self._from_pairs(group.pair_counts(), votes.n_classes, votes.dtype, start)
        return optimal_vote(r, status, votes.n_classes, hints)


def weighted(weights: Float[Array, " workers"], n_classes: int, hints: Hints) -> WeightRule:
    """The vote with these weights, and with the user's class prior if there is one."""
    return WeightRule(weights, hints.prior_scores(n_classes, weights.dtype))


def optimal_vote(
    r: Float[Array, " workers"], status: Array, n_classes: int, hints: Hints
) -> Skills:
    return Skills(weighted(nitzan_paroush_weights(r, n_classes), n_classes, hints), r, status)
