"""The default method. Nearly every table here shares one compiled program."""

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxcrowd as jc
from bench import hard_crowds as hard
from bench.small_crowds import CROWDS as SMALL_CROWDS
from bench.small_crowds import SmallCrowd
from jaxcrowd._analysis.gold import held_out as held
from jaxcrowd._io.datasets import athlete_types

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SKILLS = np.linspace(0.2, 0.8, 40)
CROWDS = {
    "one type": SKILLS[None],
    "collinear": np.outer([1.15, 0.2], SKILLS),
    "two specialities": np.where(np.arange(40) % 2 == np.arange(2)[:, None], 0.8, 0.1),
    "three specialities": np.where(np.arange(45) % 3 == np.arange(3)[:, None], 0.85, 0.1),
    "three levels": np.outer([0.96, 0.6, 0.1], np.ones(64)),
}


def draw(reliabilities, seed=0, n_tasks=480, n_classes=2):
    """Labels [workers, tasks], with each task's class and type."""
    rng = np.random.default_rng(seed)
    truth, types = rng.integers(n_classes, size=n_tasks), np.arange(n_tasks) % len(reliabilities)
    r = np.asarray(reliabilities)[types].T
    guesses = rng.integers(n_classes, size=r.shape)
    return np.where(rng.random(r.shape) < r, truth, guesses), truth, types


def long(labels):
    worker, task = np.nonzero(labels >= 0)
    return pd.DataFrame({"task": task, "worker": worker, "label": labels[worker, task]})


def auto(labels, *arguments, **options):
    return jc.aggregate(long(labels), "auto", *arguments, **options)


def error(result, truth):
    return result.score(pd.Series(truth)).error


@pytest.mark.parametrize("name", CROWDS)
def test_counts_the_types_of_simulated_crowds(name):
    for seed in range(2):
        result = auto(draw(CROWDS[name], seed)[0])
        count = result.type_count
        assert (
            count.n_types == result.n_types == result.tasks["type"].nunique() == len(CROWDS[name])
        )
        assert (count.evidence > 0, count.strength) == (count.n_types > 1, "strong")


def test_bias_toward_a_class_is_not_a_type():
    labels, *_ = draw(CROWDS["one type"])
    habit = np.random.default_rng(1).random(labels.shape) < 0.4
    assert auto(np.where(habit, np.arange(40)[:, None] % 2, labels)).n_types == 1


def test_recovers_types_names_the_easy_one_first_and_predicts_them():
    labels, truth, types = draw(CROWDS["collinear"])
    result = auto(labels)
    assert "2 types" in result.reason
    assert np.mean(result.tasks["type"] == types) > 0.94  # the Bayes rule gets 0.96
    # Equal weights are nearly the best here, and estimating skills on the hard type has a price.
    assert error(result, truth) <= np.mean((labels.mean(0) > 0.5) != truth) + 0.025
    again = result.predict(long(labels))
    assert_allclose(again.probabilities, result.probabilities, atol=1e-4)
    assert_array_equal(again.tasks["type"], result.tasks["type"])


def test_a_forced_number_of_types_is_fitted_and_the_found_one_reported():
    result = auto(draw(CROWDS["three specialities"])[0], 2)
    assert (result.n_types, result.type_count.n_types) == (2, 3) and "as asked" in result.reason


def test_independent_workers_get_nearly_the_best_labels_with_room_for_doubt():
    r = np.r_[np.full(3, 0.75), np.full(12, 0.1)]
    labels, truth, _ = draw(r[None])
    best = 1 / (1 + np.exp(-np.log((1 + r) / (1 - r)) @ (2 * labels - 1)))
    result = auto(labels)
    assert result.model == "confusion" and not result.warnings
    assert np.corrcoef(result.probabilities[1], best)[0, 1] > 0.98
    assert 0 < np.maximum(best, 1 - best).mean() - result.tasks["confidence"].mean() < 0.12
    assert error(result, truth) < np.mean((best > 0.5) != truth) + 0.02


@pytest.mark.parametrize("name", SMALL_CROWDS)
def test_small_crowds_come_within_three_points_of_dawid_skene_without_copies(name):
    crowd, gaps = SMALL_CROWDS[name], []
    for seed in range(5):
        (votes, truth), (once, _) = crowd.draw(seed), crowd._replace(copies=0).draw(seed)
        gaps.append(error(jc.aggregate(votes), truth) - error(jc.aggregate(once, "ds"), truth))
    assert np.mean(gaps) < 0.03


def test_exact_copies_count_once():
    once, thrice = (
        jc.aggregate(SmallCrowd((0.85, 0.8, 0.75, 0.6), copies=n).draw(0)[0]) for n in (0, 2)
    )
    assert np.abs(once.probabilities - thrice.probabilities).to_numpy().mean() < 0.02
    assert "closely with others: 3 workers" in thrice.reason


def test_a_constant_voter_changes_nothing():
    labels, *_ = draw(CROWDS["two specialities"])
    joined = auto(np.vstack([labels, np.ones((1, 480), int)]))
    assert_allclose(joined.probabilities, auto(labels).probabilities, atol=2e-3)
    assert "whatever the task: 1 worker" in joined.reason


@pytest.mark.parametrize(
    "name",
    [
        "sorted by class",
        "sorted, 75% right",
        "sorted, 98% right",
        "a quarter are bots",
        "35% bots, four classes",
        "two rings of bots",
        "specialists, 2,000 tasks",
        "specialists, 20,000 tasks",
        "three liars among ten",
    ],
)
def test_hard_crowds_get_what_they_demand(name):
    crowd, demand = hard.CROWDS[name]
    assert demand.holds(hard.measure(*crowd(np.random.default_rng(0)))[0])


def test_bots_are_flagged_and_the_honest_are_not():
    result = jc.aggregate(hard.bots(np.random.default_rng(1))[0])
    flagged = result.workers["flag"] != ""
    assert flagged[:50].mean() > 0.85 and flagged[50:].mean() < 0.03
    assert "as copies or bots" in result.reason


def test_bots_among_hundreds_of_classes_decide_no_label_against_two_others():
    rng = np.random.default_rng(0)
    truth, script = rng.integers(500, size=(2, 900))
    labels = truth ^ (rng.random((11, 900)) > 0.8)
    labels[8:] = script
    labels[rng.random(labels.shape).argsort(0) >= 3] = -1
    result = auto(labels)
    assert list(result.workers.query("flag != ''").index) == [8, 9, 10]
    assert result.score(pd.Series(truth)).error < result.score(pd.Series(truth)).majority_error


def test_no_number_of_workers_hides_copies():
    for visitors in (0, 1300):
        found, _ = hard.measure(*hard.copies(np.random.default_rng(1), visitors=visitors))
        assert found.error < found.majority - 8


def test_coin_tosses_are_called_so():
    votes, _ = hard.independent(np.random.default_rng(1), [0.5] * 200)
    with pytest.warns(UserWarning, match="agreement is at chance"):
        assert jc.aggregate(votes).tasks["confidence"].mean() < 0.6


def test_a_rare_class_keeps_its_share_and_its_confusions():
    votes, truth = hard.independent(np.random.default_rng(1), [0.99] * 3, shares=(0.99, 0.01))
    result = jc.aggregate(votes)
    assert result.shares()["estimate"][1] == pytest.approx(truth.mean(), abs=0.002)
    assert result.confusions()[1].xs(1, level="answer").mean() > 0.85


def test_ties_that_nothing_breaks_stay_ties():
    labels, *_ = draw(np.full((1, 6), 0.6), n_tasks=100)
    mirrored = np.hstack([labels, 1 - labels[::-1], np.c_[[0, 0, 0, 1, 1, 1]]])
    assert auto(mirrored).tasks["tie"].iloc[-1]
    # Two labelling functions of unequal reach, which only ever meet to disagree.
    fires = np.array([np.arange(400) < 350, np.arange(400) >= 300, np.arange(400) < 40])
    tasks = auto(np.where(fires, np.c_[[0, 1, 0]], -1)).tasks
    assert_array_equal(tasks["tie"], fires[0] & fires[1])


def test_gold_that_only_corrects_mistakes_does_not_reverse_the_other_labels():
    labels, truth, _ = draw(np.full((1, 7), 0.45), n_tasks=900)
    wrong = pd.Series(truth)[auto(labels).tasks["label"] != truth][:40]
    assert error(auto(labels, gold=wrong), truth) < error(auto(labels), truth) + 0.01


@pytest.mark.parametrize("method", ["auto", "one-coin"])
def test_a_warm_start_notices_workers_who_have_changed(method):
    (old, _), (new, truth) = hard.changed_workers(np.random.default_rng(0))
    earlier = jc.aggregate(old, method)
    with pytest.warns(UserWarning, match="3 workers who now agree .*: 0, 1, 2"):
        warm = jc.aggregate(new, method, warm_start=earlier)
    warm, cold = (np.mean(one.tasks["label"] != truth) for one in (warm, jc.aggregate(new, method)))
    assert warm < cold + 0.01
    _, (same, _) = hard.changed_workers(np.random.default_rng(1), n_changed=0)
    assert not jc.aggregate(same, method, warm_start=earlier).warnings


def test_a_rare_class_makes_no_spammers_of_good_workers():
    rng = np.random.default_rng(0)
    truth = (rng.random(3000) < 0.01).astype(int)
    result = auto(truth ^ (rng.random((8, 3000)) > np.c_[[0.85] * 6 + [0.95, 0.5]]))
    assert list(result.workers["flag"]) == [""] * 7 + ["spammer"]
    assert error(result, truth) < 0.005


def test_gold_teaches_it_about_one_worker_or_two():
    labels, truth, _ = draw([[0.9, 0.1]], n_tasks=1000)
    gold = pd.Series(truth[:100])
    assert auto(labels).method == "mv" and error(auto(labels, gold=gold), truth) < 0.07
    alone = auto(labels[1:], gold=gold).tasks[100:]
    assert alone["confidence"].mean() == pytest.approx((alone.label == truth[100:]).mean(), abs=0.1)


def test_hundreds_of_disconnected_panels_do_no_worse_than_the_majority():
    rng = np.random.default_rng(0)
    task, seat = np.divmod(np.arange(300 * 4 * 3), 3)
    worker, truth = task // 4 * 3 + seat, rng.integers(2, size=1200)
    label = truth[task] ^ (rng.random(len(task)) > rng.uniform(0.6, 0.95, 900)[worker])
    votes = pd.DataFrame({"task": task, "worker": worker, "label": label})
    score = jc.aggregate(votes).score(pd.Series(truth))
    assert score.error < score.majority_error + 0.01


def test_labelling_functions_count_as_plain_votes():
    rng = np.random.default_rng(0)
    truth, own = rng.choice(3, 900, p=[0.6, 0.3, 0.1]), np.arange(12)[:, None] % 3
    fires = rng.random((12, 900)) < np.where(truth == own, 0.4, 0.05)
    result = auto(np.where(fires, own, -1))
    score = result.score(pd.Series(truth))
    assert score.error <= score.majority_error + 0.01 < 0.25
    assert (
        "one answer or none: 12 workers" in result.reason and (result.workers["flag"] == "").all()
    )


def test_a_minority_who_know_beat_a_lure_on_twenty_tasks():
    errors = []
    for rng in map(np.random.default_rng, range(6)):
        votes, truth = hard.knowing_minority(rng)
        errors.append([error(jc.aggregate(votes, name), truth) for name in ("lure", "auto", "mv")])
    lure, default, majority = np.mean(errors, axis=0)
    assert lure < 0.05 and majority > 0.5
    assert default < majority / 2  # on some draws it takes those who know for copies


def specialists(seed, **breaks):
    crowd = jc.crowds.specialists(24, 400, skills=(0.8, 0.6), outside=0.2, n_classes=3)
    drawn = jc.simulate(jax.random.key(seed), crowd.replace(**breaks))
    return auto(np.asarray(drawn.responses.labels)), pd.Series(np.asarray(drawn.labels))


def test_a_camp_that_shares_its_mistakes_does_not_take_over():
    draws = [specialists(seed, sharing=0.9 * (np.arange(24) % 3 == 1)) for seed in range(3, 7)]
    for result, truth in draws:
        score = result.score(truth)
        assert score.error < score.majority_error


def test_among_specialists_the_lure_model_follows_no_camp():
    """If its anchor did not grow with the types, it would lose about nine points."""
    scores = [
        result.score(truth) for result, truth in (specialists(s, lures=0.3) for s in range(4))
    ]
    assert np.mean([score.error - score.majority_error for score in scores]) < 0.04


def test_it_warns_where_the_lure_model_overrules_the_majority():
    result = jc.aggregate(hard.knowing_minority(np.random.default_rng(0))[0])
    assert result.model == "lure" and "fragile" in result.warnings[0]


def test_judges_who_err_together_leave_room_for_it():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=300)
    shared = truth ^ (rng.random(300) < 0.28)
    assert auto(shared ^ (rng.random((6, 300)) < 0.07)).tasks["confidence"].mean() < 0.96


def test_names_and_order_change_nothing():
    labels, *_ = draw(np.outer([1.1, 0.35], SKILLS[::2]), n_tasks=301, n_classes=3)
    rng = np.random.default_rng(2)
    labels[rng.random(labels.shape) < 0.3] = -1
    workers, tasks, classes = rng.permutation(20), rng.permutation(301), np.array([2, 0, 1, -1])
    first, renamed = auto(labels), auto(classes[labels[workers][:, tasks]])
    assert_allclose(renamed.probabilities[classes[:3]], first.probabilities.iloc[tasks], atol=2e-3)
    assert_array_equal(renamed.tasks["type"], first.tasks["type"].iloc[tasks])


def test_arrays_give_the_tables_result_so_padding_changes_nothing():
    labels, truth, _ = draw(CROWDS["collinear"][:, ::3], n_tasks=203)
    gold = np.where(np.arange(203) < 30, 2 * truth - 1, 0)
    fit = jc.fit(jc.shard((2 * labels - 1).astype(np.int8)), "auto", gold=gold)
    result = auto(labels, gold=pd.Series(truth[:30]))
    assert_allclose(np.exp(fit.log_probabilities), result.probabilities, atol=5e-3)
    assert_array_equal(fit.types, result.tasks["type"])
    assert fit.status == jc.Status.OK


def biased(seed, n_tasks=600):
    """All eight judges give one grade too many on most tasks."""
    labels, truth, _ = draw(np.full((1, 8), 0.6), seed, n_tasks, n_classes=3)
    lenient = np.random.default_rng(seed + 99).random(labels.shape) < 0.8
    return labels + lenient, pd.Series(truth)


def test_gold_corrects_a_shared_bias_and_predict_keeps_the_correction(tmp_path):
    labels, truth = biased(0)
    result = auto(labels, gold=truth[:60])
    assert error(auto(labels), truth) > 0.8 > 0.25 > error(result, truth)
    assert_array_equal(result.tasks["label"][:60], truth[:60])
    result.save(tmp_path / "fit")
    loaded, (labels, truth) = jc.load(tmp_path / "fit"), biased(1)
    assert loaded.estimated_error == result.estimated_error
    assert error(loaded.predict(long(labels)), truth) < 0.25


def test_the_error_is_estimated_from_gold_that_was_held_out():
    labels, truth, _ = draw(np.full((1, 60), 0.1))
    result = auto(labels, gold=pd.Series(truth[:100]))
    estimate = result.estimated_error
    assert estimate.low < error(result, truth) < estimate.high
    assert "Estimated error" in result.summary() and auto(labels).estimated_error is None
    flipped = auto(labels, gold=pd.Series(truth[:100] ^ (np.arange(100) == 7)))
    held_out = [held(r._fitted).posterior.listed[7:9] for r in (result, flipped)]
    assert_array_equal(held_out[0][0], held_out[1][0])
    assert not np.array_equal(held_out[0][1], held_out[1][1])


def test_gold_of_one_class_does_little_harm():
    labels, truth, _ = draw(np.full((1, 7), 0.45))
    gold = pd.Series(truth)[truth == 1][:40]
    result = auto(labels, gold=gold)
    assert error(result, truth) < error(auto(labels), truth) + 0.03
    assert result.estimated_error is None and "gold of a single class" in result.summary()


def test_thousands_of_classes_need_no_table_of_tasks_by_classes(tmp_path):
    labels, truth, _ = draw([np.linspace(0.3, 0.9, 6)], n_tasks=400, n_classes=3000)
    result = auto(labels, classes=range(3000), gold={0: truth[0], 1: 2999}, max_classes=3000)
    assert error(result, truth) < 0.04
    assert result._fitted.posterior.listed.shape == (400, 8)
    chances = result.probabilities
    assert_allclose(chances.max(axis=1), result.tasks["confidence"], atol=1e-5)
    assert_array_equal(
        chances.idxmax(axis=1)[~result.tasks["tie"]], result.tasks.query("~tie").label
    )
    right = chances.to_numpy()[np.arange(400), labels].mean(1)
    assert_allclose(result.workers["skill"], right, atol=1e-5)
    result.save(tmp_path / "fit")
    again = jc.load(tmp_path / "fit").predict(long(labels), max_classes=3000)
    assert_allclose(again.probabilities[2:], chances[2:], atol=1e-4)


@pytest.mark.parametrize("name", ["257 classes", "1,000 classes, a favourite answer"])
def test_confusions_and_biases_are_learnt_among_hundreds_of_classes(name):
    crowd, demand = hard.CROWDS[name]
    votes, truth = crowd(np.random.default_rng(0))
    found, result = hard.measure(votes, truth)
    assert demand.holds(found) and result._fitted.model.shortlisted
    again = result.predict(votes[votes["task"] < 100], max_classes=1000)
    assert_allclose(again.tasks["confidence"], result.tasks["confidence"][:100], atol=0.01)


def test_types_are_found_among_hundreds_of_classes_in_tables_and_arrays():
    skills = np.where(np.arange(6) % 2 == np.arange(2)[:, None], 0.7, 0.1)
    labels, truth, _ = draw(skills, n_tasks=400, n_classes=300)
    result, fit = auto(labels, max_classes=300), jc.fit(jc.DenseVotes(labels, 300), "auto")
    assert result.n_types == len(np.unique(fit.types)) == 2
    assert np.mean(fit.labels != truth) == pytest.approx(error(result, truth), abs=0.03)


def test_coin_tosses_between_two_of_many_classes_are_called_so():
    labels = 50 + np.random.default_rng(0).integers(2, size=(6, 400))
    result = auto(labels, classes=range(3000), max_classes=3000)
    assert "fit.chance-agreement" in [message.code for message in result.messages]
    assert result.tasks["confidence"].mean() < 0.6


def test_stray_votes_on_a_long_scale_do_not_decide():
    labels, truth, _ = draw([np.linspace(0.4, 0.9, 6)], n_tasks=400, n_classes=30)
    score = auto(labels, ordinal=True, max_classes=30).score(pd.Series(truth))
    assert score.error < score.majority_error + 0.02


def test_one_stray_vote_does_not_silence_a_labelling_function():
    """The only pair of votes by workers with several answers agrees, which proves nothing."""
    truth = (np.arange(400) % 10 == 0).astype(int)
    noisy = truth ^ (np.random.default_rng(0).random(400) < 0.35)
    stray = np.where(np.arange(400) == np.argmax(noisy), 1, -1)
    assert "Ignored" not in auto(np.stack([0 * truth, noisy, stray])).reason


def test_count_types_takes_arrays():
    count = jc.count_types(jc.DenseVotes(draw(CROWDS["three specialities"])[0], 2))
    assert (count.n_types, count.strength) == (3, "strong")


@pytest.mark.parametrize(("value", "kind"), [(1, ValueError), (999, ValueError), (2.5, ValueError)])
def test_max_types_is_checked(value, kind):
    with pytest.raises(kind, match="max_types"):
        jc.count_types(np.ones((3, 3)), max_types=value)


def test_finds_the_four_sports_of_athlete(data_dir):
    votes, truth = jc.datasets.load("athlete")
    result = jc.aggregate(votes)
    assert result.n_types == 4
    assert pd.crosstab(result.tasks["type"], athlete_types()).max().sum() > 0.8 * len(truth)
    assert result.score(truth).error < 0.04  # the majority errs on 5%


def test_warns_where_the_models_and_the_majority_part(data_dir):
    with pytest.warns(UserWarning, match="fragile.*gold"):
        jc.aggregate(jc.datasets.load("duck")[0])
