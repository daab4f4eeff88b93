"""The two models of `auto`, beside literal NumPy versions that take one vote at a time."""

import itertools
import math

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, log_ndtr, logsumexp, softmax

from jaxcrowd._methods.auto.rows import Rows
from jaxcrowd._methods.auto.settings import Settings
from jaxcrowd._methods.auto.typed import Posterior, TypedModel
from jaxcrowd._methods.auto.voters import _log_odds_of_agreement, survey
from jaxcrowd._methods.hints import Hints
from jaxcrowd._methods.lure import fit_lures
from jaxcrowd._votes.convert import as_layout
from tests.oracles import draw_labels, one_hot, to_sparse

WORKERS, TASKS, CLASSES, TYPES = 4, 25, 3, 2
LABELS = draw_labels(WORKERS, TASKS, CLASSES, missing=0.2)[0]
VOTES = [(i, j, LABELS[i, j]) for i, j in zip(*np.nonzero(LABELS >= 0), strict=True)]
WEIGHTS = np.array([1, 0.5, 0.5, 1])


def log_confusions(effects):
    """[type, worker, class, answer], from the model's equation."""
    skill = effects.ease + effects.general + effects.special
    logits = np.zeros((TYPES, WORKERS, CLASSES, CLASSES))
    for m, i, k, answer in np.ndindex(logits.shape):
        logits[m, i, k, answer] = effects.confusion[answer, k] + effects.bias[answer, i]
        logits[m, i, k, answer] += skill[m, i] * (answer == k)
    return logits - logsumexp(logits, axis=3, keepdims=True)


def test_the_confusion_model_reaches_the_mode_of_its_equation(x64):
    settings, anchor = Settings(tolerance=0.0), 0.3

    def fit(X, start):
        rows = Rows(as_layout(X), Hints(), CLASSES)
        voters = survey(rows, settings)._replace(weights=WEIGHTS)
        model = TypedModel(rows, voters, Hints(), settings, TYPES, 3000)
        return model.run(np.int32(TYPES), anchor, start, model.blank(), -np.inf)

    shares = np.einsum("i,ijk->kj", WEIGHTS, one_hot(LABELS, CLASSES))
    shares /= shares.sum(0)
    types = np.random.default_rng(0).dirichlet(np.ones(TYPES), TASKS).T
    run = jax.device_get(
        jax.jit(fit)(to_sparse(LABELS, CLASSES), Posterior(types, np.stack([shares] * TYPES)))
    )
    posterior = run.posterior.types[:, None] * run.posterior.classes
    found, effects = run.parameters, run.parameters.effects

    joint = np.zeros((TYPES, CLASSES, TASKS))
    joint += (found.rule.log_types[:, None] + np.log(found.shares))[..., None]
    for i, j, answer in VOTES:
        joint[..., j] += WEIGHTS[i] * log_confusions(effects)[:, i, :, answer]
    assert_allclose(posterior, softmax(joint, axis=(0, 1)), atol=1e-8)
    assert_allclose(run.likelihood, logsumexp(joint, axis=(0, 1)).sum())

    members = posterior.sum(1, keepdims=True)
    certainty = (posterior**2 / members).sum((1, 2), keepdims=True) / members.sum(2, keepdims=True)
    kept = (1 - anchor) * certainty
    target = kept * posterior + (1 - kept) * shares * members

    def log_posterior(effects):
        logs = log_confusions(effects)
        fit = sum(WEIGHTS[i] * np.sum(target[..., j] * logs[:, i, :, x]) for i, j, x in VOTES)
        by_worker = (effects.general, effects.special, effects.bias)
        squares = sum(np.sum(WEIGHTS * effect**2) for effect in by_worker)
        return fit - (squares + np.sum(effects.confusion**2)) / (2 * settings.deviation**2)

    for name in ("general", "special", "confusion", "bias"):
        effect = getattr(effects, name)
        assert np.abs(effect).max() > 0.01
        for cell in np.ndindex(effect.shape):
            step = np.zeros_like(effect)
            step[cell] = 1e-5 * (name != "confusion" or cell[0] != cell[1])
            up, down = (
                log_posterior(effects._replace(**{name: effect + x})) for x in (step, -step)
            )
            assert abs(up - down) / 2e-5 < 1e-3


@pytest.mark.parametrize("z", [-30, -2, 0, 1, 2, 3])
def test_the_evidence_for_agreement_is_near_the_exact_bayes_factor(z):
    exact = np.log(0.01 * np.sqrt(2 * np.pi)) + z**2 / 2 + log_ndtr(z)
    assert _log_odds_of_agreement(0.01 * z, 0.01) == pytest.approx(exact, abs=0.3)


def lure_em(rounds, anchor):
    """It sums over who knew, and draws the wrong guesses from Pólya's urn."""
    points, masses = np.polynomial.hermite_e.hermegauss(5)
    luck, masses = expit(points - np.log(CLASSES - 1)), masses / masses.sum()
    counts = one_hot(LABELS, CLASSES).sum(0)
    shares = counts / counts.sum(1, keepdims=True)
    posterior = shares[..., None] * masses
    knows, n_votes = np.full(WORKERS, 0.5), (LABELS >= 0).sum(1)
    for _ in range(rounds):
        known = np.zeros(WORKERS)
        for i, j, answer in VOTES:
            right = (1 - anchor) * posterior[j, answer]
            right += anchor * shares[j, answer] * posterior[j].sum(0)
            known[i] += right @ (knows[i] / (knows[i] + (1 - knows[i]) * luck))
        knows = (known + 4 * known.sum() / n_votes.sum()) / (n_votes + 4)
        joint = np.zeros_like(posterior)
        for j, k in np.ndindex(TASKS, CLASSES):
            voters = np.flatnonzero(LABELS[:, j] >= 0)
            for knew in itertools.product([True, False], repeat=len(voters)):
                urn, factors = np.where(np.arange(CLASSES) == k, 0, 1), []
                for i, answer, did in zip(voters, LABELS[voters, j], knew, strict=True):
                    guess = luck if answer == k else (1 - luck) * urn[answer] / urn.sum()
                    factors.append(knows[i] * (answer == k) if did else (1 - knows[i]) * guess)
                    urn[answer] += answer != k
                joint[j, k] += masses * math.prod(factors) / CLASSES
        posterior = joint / joint.sum((1, 2), keepdims=True)
    return posterior, np.log(joint.sum((1, 2))).sum() / len(VOTES), knows


def test_the_lure_model_follows_its_oracle(x64):
    counts = one_hot(LABELS, CLASSES).sum(0).astype(float)
    starts = (counts / counts.sum(1)[:, None],) * 2
    given = np.ones(TASKS, bool), np.ones(WORKERS), counts, Hints(), starts
    found = jax.jit(lambda X, *given: fit_lures(as_layout(X), *given, 3, 0.0, anchor=0.3))(
        to_sparse(LABELS, CLASSES), *given
    )
    posterior, likelihood, knows = lure_em(3, 0.3)
    assert_allclose(found.posterior, posterior, atol=1e-9)
    assert_allclose(found.parameters.knows, knows)
    assert_allclose(found.likelihood, likelihood)
