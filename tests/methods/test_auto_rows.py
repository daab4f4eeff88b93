"""Classes that share the rows of `auto`'s tables, beside loops over single votes."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxcrowd._methods.auto.rows import rows_of
from jaxcrowd._methods.hints import Hints
from jaxcrowd._votes.convert import as_layout
from tests.oracles import draw_labels, one_hot, to_sparse

WORKERS, TASKS, CLASSES, COLUMNS = 3, 12, 7, 4
LABELS = draw_labels(WORKERS, TASKS, CLASSES, missing=0.2)[0]
LABELS[0], LABELS[1, :4], LABELS[1, 4:] = np.resize([1, 4], TASKS), 5, -1  # one row, and one class


def shortlisted():
    """Each task's answers, numbered from 1, and the class that each number stands for."""
    labels, listed = LABELS.copy(), np.full((TASKS, COLUMNS), -1, np.int32)
    for j, answers in enumerate(LABELS.T):
        classes, numbers = np.unique(answers[answers >= 0], return_inverse=True)
        labels[answers >= 0, j], listed[j, 1 : 1 + len(classes)] = numbers + 1, classes
    return labels, listed, Hints(others=np.float32(CLASSES - COLUMNS + 1), shortlist=listed)


@pytest.mark.parametrize(("is_listed", "n_rows"), [(False, 7), (False, 3), (True, 7), (True, 3)])
def test_each_reduction_equals_a_loop_over_the_votes(is_listed, n_rows):
    every = np.tile(np.arange(CLASSES), (TASKS, 1))
    labels, listed, hints = shortlisted() if is_listed else (LABELS, every, Hints())
    random, width = np.random.default_rng(0), listed.shape[1]
    sizes = np.bincount(np.arange(CLASSES) % n_rows)
    # How much of each row a task's column reads: a class that is not listed could be any.
    reads = np.where(listed[..., None] < 0, sizes / CLASSES, np.eye(n_rows)[listed % n_rows])
    by_worker, square, posterior, counts = (
        jax.numpy.asarray(array, np.float32)
        for array in (
            random.random((n_rows, WORKERS)),
            random.random((n_rows, n_rows)) * (sizes[:, None] > np.eye(n_rows)),
            random.random((width, TASKS)),
            one_hot(labels, width).sum(0).T,
        )
    )

    @jax.jit
    def reduce(X, hints):
        rows = rows_of(as_layout(X), hints, n_rows)
        return {
            "sizes": rows.sizes,
            **rows.answers()._asdict(),
            "totals": rows.totals(posterior),
            "coverage": rows.coverage(by_worker),
            "worker_coverage": rows.worker_coverage(posterior),
            "confusions": rows.confusions(square, counts),
            "confused": rows.confused(posterior, counts),
        }

    found = reduce(to_sparse(labels, width), hints)
    by_worker, square, posterior = jax.device_get((by_worker, square, posterior))
    expected = {name: np.zeros(array.shape) for name, array in found.items()}
    expected |= {"sizes": sizes, "totals": np.einsum("kj,jkr->r", posterior, reads)}
    for i, j in zip(*np.nonzero(labels >= 0), strict=True):
        row = LABELS[i, j] % n_rows
        expected["counts"][row, i] += 1
        for k in range(width):
            expected["coverage"][k, j] += reads[j, k] @ by_worker[:, i]
            expected["worker_coverage"][:, i] += reads[j, k] * posterior[k, j]
            if k != labels[i, j]:
                expected["confusions"][k, j] += square[row] @ reads[j, k]
                expected["confused"][row] += reads[j, k] * posterior[k, j]
    expected["is_single"] = [len(set(given[given >= 0])) <= 1 for given in LABELS]
    for row in range(n_rows):
        given = LABELS[(LABELS >= 0) & (LABELS % n_rows == row)]
        expected["variety"][row] = 1 / np.mean(given[:, None] == given) if len(given) else 1
    for name, array in expected.items():
        assert_allclose(found[name], array, atol=1e-5, err_msg=name)
