import math
import re

import jax
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from numpy.testing import assert_allclose, assert_array_equal

import jaxcrowd as jc
from tests import oracles

COLLECTIVE = re.compile(
    r"= (.*?) (all-reduce|all-gather|all-to-all|collective-permute|reduce-scatter)(?:-start)?\("
)
N_WORKERS, N_TASKS = 11, 1004  # which four devices share evenly, and eight do not


def mesh_of(n_devices):
    return jax.make_mesh((n_devices,), ("anything",), devices=jax.devices("cpu")[:n_devices])


def make_votes(layout, n_tasks):
    labels = oracles.draw_labels(N_WORKERS, n_tasks, 2, missing=0.2)[0]
    return oracles.to_signs(labels) if layout == "dense" else oracles.to_sparse(labels, 2)


def collectives(function, votes):
    """Each collective of the compiled program, with the size of its largest array."""
    text = jax.jit(function).lower(votes).compile().as_text()
    return [
        (
            name,
            max(math.prod(map(int, re.findall(r"\d+", s))) for s in re.findall(r"\[.*?\]", shapes)),
        )
        for shapes, name in COLLECTIVE.findall(text)
    ]


@pytest.mark.parametrize("layout", ["dense", "sparse"])
def test_a_fit_is_the_same_on_1_2_and_8_devices(layout):
    votes = make_votes(layout, N_TASKS)
    expected = jc.fit(votes)
    for n_devices in (1, 2, 8):
        found = jc.fit(jc.shard(votes, mesh_of(n_devices)))
        assert found.status == expected.status
        for field in ("labels", "types", "reliabilities"):
            assert_array_equal(getattr(found, field), getattr(expected, field))


@pytest.mark.parametrize(("method", "n_types"), [("ds", 1), ("er", 3)])
def test_fewer_tasks_than_devices_and_other_methods(method, n_types):
    n_tasks = 5 if method == "ds" else 203
    votes = jc.DenseVotes(oracles.draw_labels(N_WORKERS, n_tasks, 3)[0], 3)
    found, expected = (jc.fit(X, method, n_types) for X in (jc.shard(votes), votes))
    assert_allclose(np.exp(found.log_probabilities), np.exp(expected.log_probabilities), atol=1e-3)


@pytest.mark.parametrize(
    ("layout", "method"), [("dense", "te"), ("sparse", "te"), ("sparse", "ds")]
)
def test_only_workers_statistics_travel(layout, method):
    votes = jc.shard(make_votes(layout, 16_000))
    found = collectives(lambda X: jc.fit(X, method), votes)
    assert {name for name, _ in found} == {"all-reduce"}
    assert max(size for _, size in found) <= 2 * N_WORKERS**2


def test_votes_stay_put_when_the_tasks_do_not_divide_evenly():
    votes = jc.shard(make_votes("dense", 16_003))
    found = collectives(lambda X: jc.fit(X).reliabilities, votes)
    assert max(size for _, size in found) <= 2 * N_WORKERS**2


def test_soft_votes_are_sharded_with_their_mask():
    rng = np.random.default_rng(0)
    votes = jc.SoftVotes(rng.dirichlet(np.ones(3), (4, 21)).astype(np.float32))
    skills, mask = rng.random((2, 4), np.float32), rng.random((4, 21), np.float32)
    sharded = jc.shard(votes)
    found, expected = (jc.typed.log_likelihood(X, skills, mask=mask) for X in (sharded, votes))
    assert_allclose(found, expected, rtol=1e-5)
    assert_array_equal(
        jc.take_tasks(sharded, [20, 3]).probabilities, votes.probabilities[:, [20, 3]]
    )


def test_invalid_votes_on_any_device_are_refused():
    votes = make_votes("dense", N_TASKS)
    votes[-1, -1] = 5
    with pytest.raises(ValueError, match="outside their encoding"):
        jc.fit(jc.shard(votes, mesh_of(8)))


def test_shard_under_jit_says_what_to_do():
    with pytest.raises(ValueError, match="outside jit"):
        jax.jit(jc.shard)(make_votes("dense", 8))


def split(array, mesh, *spec):
    return jax.device_put(array, NamedSharding(mesh, PartitionSpec(*spec)))


@pytest.mark.parametrize("layout", ["dense", "packed"])
def test_votes_on_explicit_axes_are_fitted_where_they_lie(layout):
    X, mesh = make_votes("dense", N_TASKS), mesh_of(4)
    votes = split(X if layout == "dense" else jc.pack(X), mesh, None, "anything")
    found = jc.fit(votes)
    assert found.labels.sharding.spec == PartitionSpec("anything")
    assert_array_equal(found.labels, jc.fit(X).labels)
    if layout == "dense":
        assert {name for name, _ in collectives(jc.fit, votes)} == {"all-reduce"}


def test_results_of_shard_go_with_the_users_arrays_and_with_plain_ones():
    X, mesh = make_votes("dense", N_TASKS), mesh_of(4)
    w = np.linspace(0.1, 2, N_WORKERS, dtype=np.float32)
    expected = w @ X
    for votes in (jc.shard(X, mesh), jc.shard(X, Mesh(mesh.devices, ("other",)))):
        found = jc.weighted_vote(votes, w)
        assert not found.sharding.is_fully_replicated
        assert_allclose(found - split(expected, mesh, "anything"), 0, atol=1e-5)
        assert_allclose(found[3:9], expected[3:9], atol=1e-5)
        assert_allclose(jax.grad(lambda x: (x * found).sum())(expected), expected, atol=1e-5)  # noqa: B023
    with jax.set_mesh(mesh):
        assert jc.weighted_vote(jc.shard(X), w).sharding.spec == PartitionSpec("anything")
    with jax.set_mesh(mesh_of(2)), pytest.raises(jc.InputError, match="Pass that mesh"):
        jax.eval_shape(jc.weighted_vote, jax.eval_shape(lambda: votes), w)


def test_soft_fit_and_gradients_under_set_mesh_with_sharded_masks_and_priors():
    X, mesh = (
        make_votes("dense", 200),
        jax.make_mesh((2, 2), ("a", "b"), devices=jax.devices("cpu")[:4]),
    )
    rng = np.random.default_rng(0)
    skills, logits = rng.random((2, N_WORKERS), np.float32), rng.random((200, 2), np.float32)
    mask = rng.random(X.shape, np.float32)

    @jax.jit
    def gradients(X, mask, skills, logits):
        def loss(mask, skills, logits):
            return jc.typed.log_likelihood(X, skills, class_logits=logits, mask=mask).sum()

        log_odds = jc.soft_fit(X, mask=mask, n_types=1).log_odds
        return log_odds, *jax.grad(loss, (0, 1, 2))(mask, skills, logits)

    with jax.set_mesh(mesh):
        found = gradients(
            jc.shard(X), split(mask, mesh, None, "a"), skills, split(logits, mesh, "a")
        )
    for ours, expected in zip(found, gradients(X, mask, skills, logits), strict=True):
        assert_allclose(ours, expected, atol=1e-3, rtol=1e-3)
