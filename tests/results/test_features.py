"""Features and predictions. Nearly all tests share one shape, and so one compiled program."""

import numpy as np
import pandas as pd
import pytest

import jaxcrowd as jc
from jaxcrowd._frontend import cli

pytestmark = pytest.mark.filterwarnings("ignore:.*The model overturned")
CLASSES, METHOD, VOTED = np.array(["bird", "cat", "dog"]), "one-coin", 400
RANDOM = np.random.default_rng(0)
CODES = RANDOM.integers(3, size=500)
TRUTH = pd.Series(CLASSES[CODES], [f"t{j}" for j in range(500)])
ALL = pd.DataFrame(RANDOM.normal(size=(500, 8)) + 3 * np.eye(8)[CODES], TRUTH.index).add_prefix("x")
FEATURES, UNVOTED = ALL[:VOTED], ALL[VOTED:]


def simulated_votes(per_task=3, accuracy=0.65):
    random, task = np.random.default_rng(1), np.repeat(np.arange(VOTED), per_task)
    worker = np.argsort(random.random((VOTED, 20)))[:, :per_task].ravel()
    shift = np.where(random.random(len(task)) < accuracy, 0, random.integers(1, 3, len(task)))
    label = CLASSES[(CODES[task] + shift) % 3]
    return pd.DataFrame({"task": TRUTH.index[task], "worker": worker, "label": label})


VOTES = simulated_votes()


def error(result, tasks=FEATURES.index):
    return np.mean(result.tasks["label"][tasks] != TRUTH[tasks])


def softmax(logits):
    chances = np.exp(logits - logits.max(1, keepdims=True))
    return pd.DataFrame(chances / chances.sum(1, keepdims=True), FEATURES.index, CLASSES)


def codes(result):
    return [message.code for message in result.messages]


def assert_same(result, expected, atol=1e-4):
    pd.testing.assert_frame_equal(result.probabilities, expected.probabilities, atol=atol)


@pytest.fixture(scope="module")
def plain():
    return jc.aggregate(VOTES, METHOD)


@pytest.fixture(scope="module")
def learnt():
    return jc.aggregate(VOTES, METHOD, features=FEATURES)


def test_features_remove_most_errors_and_the_summary_says_what_they_did(plain, learnt):
    assert error(learnt) < error(plain) / 4
    changed = np.sum(learnt.tasks["label"] != plain.tasks["label"])
    assert f"The features changed {changed} labels" in learnt.summary()
    assert learnt.method == METHOD
    confidence = learnt.tasks["confidence"].mean()
    assert plain.tasks["confidence"].mean() + 0.1 < confidence < 1 - error(learnt)


@pytest.mark.parametrize("useless", [FEATURES.set_axis(FEATURES.index[::-1]), FEATURES * 0])
def test_useless_features_change_nothing(plain, useless):
    result = jc.aggregate(VOTES, METHOD, features=useless)
    assert_same(result, plain)
    assert "features do not clearly predict" in result.summary()
    with pytest.warns(UserWarning, match="100 tasks without votes got the commonest class"):
        result = jc.aggregate(VOTES, METHOD, features=pd.concat([useless, UNVOTED]))
    assert result.tasks["confidence"][UNVOTED.index].max() < 0.4


def test_more_features_than_tasks_cannot_learn_the_votes_by_heart():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 8)), TRUTH.index[:6])
    for features in (noise, FEATURES[:100].set_axis(TRUTH.index[99::-1])):
        votes = VOTES[: 3 * len(features)]
        assert "do not clearly" in jc.aggregate(votes, METHOD, features=features).summary()


def test_a_source_that_repeats_the_votes_labels_only_tasks_without_any(plain):
    counts = pd.crosstab(VOTES["task"], VOTES["label"])
    features = counts.reindex(columns=[*CLASSES, *"abcde"], fill_value=0)
    result = jc.aggregate(VOTES, METHOD, features=features)
    assert_same(result, plain)
    unanimous = features[counts.max(axis=1) == 3]
    labels = result.predict(None, features=unanimous).tasks["label"]
    assert (labels == unanimous.idxmax(axis=1)[labels.index]).all()
    result = jc.aggregate(VOTES, METHOD, predictions=counts)
    assert_same(result, plain)
    assert "only repeat the votes" in result.summary()


def test_features_that_mostly_repeat_the_votes_add_little_confidence(plain):
    counts = pd.crosstab(VOTES["task"], VOTES["label"]).reindex(columns=[*CLASSES, *"abcde"])
    features = counts.fillna(0) + np.random.default_rng(0).normal(0, 0.5, counts.shape)
    result = jc.aggregate(VOTES, METHOD, features=features)
    assert "The features changed" in result.summary()
    assert error(result) <= error(plain) + 0.02
    assert result.tasks["confidence"].mean() <= plain.tasks["confidence"].mean() + 0.05


def test_tasks_without_votes_are_labelled_as_predict_labels_them(learnt):
    result = jc.aggregate(VOTES, METHOD, features=ALL)
    assert error(result, UNVOTED.index) < 0.08
    assert (result.tasks["votes"][UNVOTED.index] == 0).all()
    assert "read.added-tasks" in codes(result)
    assert "labelled 100 tasks without votes" in result.summary()
    predicted = learnt.predict(None, features=UNVOTED.iloc[:, ::-1])
    both = pd.concat([learnt.probabilities, predicted.probabilities])
    pd.testing.assert_frame_equal(result.probabilities, both, atol=1e-3)
    assert predicted.summary().startswith("0 votes")
    assert len(predicted.to_frame()) == 100
    assert predicted.workers.empty
    assert predicted.score(TRUTH[VOTED:]).error == error(predicted, UNVOTED.index)
    with pytest.raises(ValueError, match="These tasks have no votes"):
        predicted.shares()


def test_predict_joins_features_and_votes_or_does_without(plain, learnt, tmp_path):
    learnt.save(tmp_path / "crowd.fit")
    loaded = jc.load(tmp_path / "crowd.fit")
    assert loaded.summary() == learnt.summary()
    assert error(loaded.predict(VOTES, features=FEATURES)) < error(plain) / 4
    assert_same(without := loaded.predict(VOTES), plain)
    assert "fit.no-features" in codes(without)
    with pytest.raises(ValueError, match="lacks 'x7'"):
        loaded.predict(None, features=UNVOTED.iloc[:, :7])
    with pytest.raises(ValueError, match="made without features="):
        plain.predict(VOTES, features=FEATURES)
    with pytest.raises(ValueError, match="Give votes to label"):
        loaded.predict(None)


def test_next_votes_leave_out_what_the_features_settle(plain):
    result = jc.aggregate(VOTES, METHOD, features=ALL)
    confidence, asked = result.tasks["confidence"], result.next_votes(30)["task"]
    assert confidence[asked].mean() < confidence.quantile(0.15)
    assert confidence[asked].mean() < confidence[plain.next_votes(30)["task"]].mean()


def test_predictions_count_by_how_well_they_predict_and_not_by_how_sure_they_are(plain):
    logits = FEATURES.to_numpy()[:, :3]
    noise = np.random.default_rng(2).normal(size=logits.shape)

    def fitted(logits):
        return jc.aggregate(VOTES, METHOD, predictions=softmax(logits))

    for sharpness in (0.1, 3, 100):
        assert error(fitted(sharpness * logits)) < error(plain) / 3
    assert error(fitted(100 * (logits + 5 * noise))) <= error(plain) + 0.01
    assert_same(fitted(100 * noise), plain)
    assert_same(fitted(-logits), plain)


def test_one_vote_a_task_is_corrected_unless_it_is_right():
    with pytest.warns(UserWarning, match="No two workers share a task"):
        noisy, clean = (jc.aggregate(simulated_votes(1, p), features=FEATURES) for p in (0.65, 1))
    assert error(noisy) < 0.1
    assert error(clean) <= 0.01


def test_a_gold_task_is_held_out_from_the_classifier(plain):
    """Each task has features of its own, with which a classifier could learn any gold by heart."""
    random = np.random.default_rng(3)
    features = np.hstack([FEATURES, 1.5 * random.normal(size=(VOTED, 200))])
    given = {
        "features": pd.DataFrame(features, FEATURES.index),
        "predictions": softmax(random.normal(size=(VOTED, 3))),
    }
    result = jc.aggregate(VOTES, gold=TRUTH[:100], **given)
    held_out = np.exp(result._fitted.cross_fitted)
    unsure, changes = np.argsort(held_out.max(1))[:4], []
    for task in unsure:
        gold, wrong = TRUTH[:100].copy(), (CODES[task] + 1) % 3
        gold.iloc[task] = CLASSES[wrong]
        misled = jc.aggregate(VOTES, gold=gold, **given)
        assert misled.tasks["label"].iloc[task] == CLASSES[wrong]
        changes.append((np.exp(misled._fitted.cross_fitted) - held_out)[unsure, wrong])
    # A wrong label makes its class a little likelier everywhere, but no more so on its own task.
    assert np.diag(changes).mean() < np.mean(changes) + 0.01
    interval = result.estimated_error
    assert interval.low <= error(result, FEATURES.index[100:]) <= interval.high < error(plain)
    assert "The features changed" in result.summary()
    assert "The predictions do not clearly" in result.summary()


def test_a_warm_start_learns_from_both_batches(learnt):
    old, new = VOTES[: 3 * 380], VOTES[3 * 380 :]
    earlier = jc.aggregate(old, METHOD, features=FEATURES[:380])
    result = jc.aggregate(new, METHOD, features=FEATURES[380:], warm_start=earlier)
    np.testing.assert_allclose(result.probabilities, learnt.probabilities[380:], atol=0.1)
    assert_same(jc.aggregate(new, METHOD, features=FEATURES, warm_start=earlier), learnt, 1e-3)
    # A further round keeps the features that the earlier fit had.
    earlier = jc.aggregate(VOTES.drop(index=range(0, 1200, 3)), METHOD, features=FEATURES)
    assert_same(jc.aggregate(VOTES[::3], METHOD, warm_start=earlier), learnt, 1e-3)
    with pytest.raises(ValueError, match="lacks 'x0'"):
        jc.aggregate(new, METHOD, features=FEATURES.add_prefix("y"), warm_start=earlier)


def test_each_question_of_a_form_has_its_own_classifier(learnt):
    renamed = dict(zip(CLASSES, np.roll(CLASSES, 1), strict=True))
    other = VOTES.assign(question="b", label=VOTES["label"].map(renamed))
    form = pd.concat([VOTES.assign(question="a"), other])
    result = jc.aggregate(form, METHOD, features=ALL, question="question")
    predicted = result.predict(None, features=UNVOTED)
    for found, tasks in ((result, ALL.index), (predicted, UNVOTED.index)):
        wide = found.to_frame().set_index("task")
        assert np.mean(wide["a"] != TRUTH[tasks]) < 0.08
        assert np.mean(wide["b"] != TRUTH[tasks].map(renamed)) < 0.08
    again = jc.aggregate(form, METHOD, predictions=result.probabilities, question="question")
    assert np.mean(again.to_frame().set_index("task")["a"] != TRUTH) < 0.15


def test_every_source_gives_the_same_result(learnt, tmp_path):
    with_ids = FEATURES.rename_axis("task").reset_index()
    vectors = pd.DataFrame({"id": FEATURES.index, "embedding": list(FEATURES.to_numpy())})
    FEATURES.set_axis(range(8), axis=1).to_csv(tmp_path / "a.csv")
    FEATURES.to_excel(tmp_path / "e.xlsx")
    FEATURES.to_parquet(tmp_path / "b.parquet")
    vectors.to_parquet(tmp_path / "c.parquet")
    np.savez(tmp_path / "d.npz", ids=list(FEATURES.index), features=FEATURES.to_numpy())
    as_dict = dict(zip(FEATURES.index, FEATURES.to_numpy(), strict=True))
    for source in (*sorted(tmp_path.iterdir()), with_ids[::-1], as_dict):
        assert_same(jc.aggregate(VOTES, METHOD, features=source), learnt)
    joined = VOTES.join(FEATURES, on="task")
    for names in (list(FEATURES), "x*"):
        assert_same(result := jc.aggregate(joined, METHOD, features=names), learnt)
    assert_same(result.predict(joined), learnt.predict(VOTES, features=FEATURES))
    numbered = VOTES.assign(task=VOTES["task"].str[1:].astype(int))
    result = jc.aggregate(numbered, METHOD, features=FEATURES.to_numpy())
    np.testing.assert_allclose(result.probabilities, learnt.probabilities, atol=1e-4)


def test_missing_rows_and_cells_follow_the_stated_rules(plain):
    features = FEATURES[10:].copy()
    features.iloc[:5, 7] = np.nan
    result = jc.aggregate(VOTES, METHOD, features=features)
    assert {"read.missing-rows", "read.blank-features"} <= set(codes(result))
    np.testing.assert_allclose(result.probabilities[:10], plain.probabilities[:10], atol=1e-4)
    assert_same(
        result, jc.aggregate(VOTES, METHOD, features=features.fillna(features.mean())), 0.02
    )
    with pytest.warns(UserWarning, match="no row for 10 tasks.*also adds 100 tasks"):
        jc.aggregate(VOTES, METHOD, features=ALL[10:])


CHANCES = softmax(FEATURES.to_numpy()[:, :3])


@pytest.mark.parametrize(
    ("option", "given", "message"),
    [
        ("features", FEATURES.assign(caption="a cat"), "column 'caption' has 'a cat'"),
        ("features", FEATURES.assign(x3=np.inf), "infinite.*'t0'.*'x3'"),
        ("features", FEATURES.assign(x3=1e300), "huge"),
        ("features", FEATURES * np.nan, "holds no numbers"),
        ("features", FEATURES[[]], "holds no numbers"),
        ("features", FEATURES.add_prefix("other-", axis=0), "No task of features="),
        ("features", FEATURES.reset_index(drop=True), "No task of features="),
        ("features", FEATURES.rename(index={"t1": "t0"}), "several rows for 't0'"),
        ("features", FEATURES.rename(index={"t1": None}), "no task id"),
        ("features", FEATURES.to_numpy(), "rows are the tasks 0 to 399"),
        ("features", {"t0": [1, 2], "t1": [1]}, "equally many numbers"),
        ("features", "missing.csv", "neither a file nor a column"),
        ("features", ["worker"], "neither a file nor a column"),
        ("features", 3, "a frame indexed by task"),
        ("predictions", np.log(CHANCES), "softmax"),
        ("predictions", CHANCES.iloc[:, :2], "one column for each class"),
        ("predictions", CHANCES.set_axis(range(3), axis=1), "one column for each class"),
        ("predictions", CHANCES.mask(CHANCES < 0.01), "blanks among the probabilities"),
        ("predictions", TRUTH, "as one more worker's"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(option, given, message):
    with pytest.raises(jc.exceptions.InputError, match=message):
        jc.aggregate(VOTES, METHOD, **{option: given})


def test_a_method_without_probabilities_is_refused():
    with pytest.raises(ValueError, match="'er' gives no probabilities"):
        jc.aggregate(VOTES, "er", features=FEATURES)


def test_the_commands(learnt, tmp_path, monkeypatch, capsys):
    def run(line):
        return cli.run(line.split())

    monkeypatch.chdir(tmp_path)
    VOTES.to_csv("votes.csv", index=False)
    FEATURES.to_csv("old.csv")
    UNVOTED.to_csv("new.csv")
    fit = f"votes.csv --method {METHOD} --features old.csv"
    assert not run(f"aggregate {fit} -o labels.csv --save crowd.fit")
    assert "The features changed" in capsys.readouterr().err
    assert pd.read_csv("labels.csv")["label"].tolist() == learnt.tasks["label"].tolist()
    assert not run("predict crowd.fit --features new.csv -o labels.csv")
    assert np.mean(pd.read_csv("labels.csv", index_col=0)["label"] != TRUTH[VOTED:]) < 0.08
    assert not run(f"next-votes {fit} -n 5 -o next.csv")
    assert pd.read_csv("next.csv")["task"].tolist() == learnt.next_votes(5)["task"].tolist()
    assert run(f"aggregate {fit} -o old.csv") == 2
    assert "would overwrite --features" in capsys.readouterr().err
