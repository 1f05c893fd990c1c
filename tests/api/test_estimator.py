import enum
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

import uq_nlp
from tests.cli.running import metrics_of, printed_checkpoint, small_flags
from tests.cli.running import uq_nlp as command
from tests.making import REPOSITORY, SAMPLES, rows_of, small_options
from uq_nlp import TextClassifier
from uq_nlp.errors import InputError
from uq_nlp.networks import transformer

pytestmark = pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
TRAIN, TEST = rows_of("intents_train.csv"), rows_of("intents_test.csv")
FRUIT = [f"{word} {fruit}" for fruit in ("book", "fine") for word in "my your the that any some one each".split()]  # noqa: SIM905


@pytest.fixture
def frozen(backbones):
    return TextClassifier(
        "FrozenTransformer", backbone=backbones["bert"], folds=2, trainer_options={"accelerator": "cpu"}
    )


@pytest.mark.parametrize(
    "name", ["LSTM", "FrozenTransformer", pytest.param("FewShotTransformer", marks=pytest.mark.slow)]
)
def test_it_gives_the_commands_probabilities_and_table(backbones, name):
    flags = [*small_flags(name, backbones["bert"]), "--model.max_error=0.8", "--trainer.max_epochs=2"]
    checkpoint = printed_checkpoint(command("fit", *flags, f"--data.train_file={SAMPLES / 'intents_train.csv'}"))
    metrics_of(checkpoint, f"--data.test_file={SAMPLES / 'intents_test.csv'}")
    tested = pd.read_parquet(checkpoint.parents[1] / "predictions" / "test.parquet")
    options = {"method_options": small_options(name, backbones["bert"]), "max_error": 0.8}
    model = TextClassifier(name, **options, trainer_options={"max_epochs": 2, "accelerator": "cpu"})
    probs = model.fit(TRAIN.text, TRAIN.label).predict_proba(TEST.text)
    np.testing.assert_allclose(probs, np.stack(tested.calibrated_probs), atol=1e-6)
    assert list(model.predict(TEST.text)) == list(tested.calibrated_prediction)
    pd.testing.assert_frame_equal(
        model.decide(TEST.text), uq_nlp.predict(checkpoint, TEST[["text"]], device="cpu").table
    )


@pytest.mark.parametrize(
    "labels",
    [[10, 2], [True, False], [1.0, -1.0], ["Spam", "spam"], ["a", "a "], ["", "b"], ["None", "NA"], ["1.0", "1"]],
    ids=str,
)
def test_labels_come_back_as_they_were_given(frozen, labels):
    y = [labels[0]] * 8 + [labels[1]] * 8
    model = frozen.set_params(min_recall={labels[0]: 0.1}).fit(FRUIT, y)
    assert model.classes_.tolist() == sorted(labels)
    assert model.predict(FRUIT).tolist() == y == model.classes_[model.predict_proba(FRUIT).argmax(1)].tolist()
    table = model.decide(pd.Series(FRUIT, index=range(100, 116)))
    assert (table.prediction.tolist(), table.index[0]) == (y, 100)
    assert all(label in members for label, members in zip(y, table.prediction_set, strict=True))


def test_it_works_in_scikit_learns_tools_and_loads_its_encoder_once(frozen, monkeypatch):
    y, loads, load = [0] * 8 + [1] * 8, [], transformer.pretrained_model
    monkeypatch.setattr("uq_nlp.io.loaded._LATEST", {})
    monkeypatch.setattr(transformer, "pretrained_model", lambda *args: loads.append(args) or load(*args))
    first = clone(frozen).fit(FRUIT, y).predict_proba(FRUIT)
    pipeline = make_pipeline(FunctionTransformer(lambda texts: [text.lower() for text in texts]), frozen)
    assert cross_val_score(pipeline, [text.upper() for text in FRUIT], y, cv=2).mean() > 0.7
    grid = {"method_options": [{"prior_precision": 0.04}, {"prior_precision": 1000}]}
    search = GridSearchCV(frozen, grid, cv=2, scoring="neg_log_loss", error_score="raise").fit(FRUIT, y)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert (clone(frozen).fit(FRUIT, y).predict_proba(FRUIT) == first).all()
    assert (len(loads), is_classifier(frozen), list(Path().iterdir())) == (1, True, [])


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_valid_tag_types",
        "check_no_attributes_set_in_init",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_mixin_order",
        "check_estimators_unfitted",
    ],
)
def test_scikit_learns_checks_that_need_no_numeric_input(check):
    getattr(estimator_checks, check)("TextClassifier", TextClassifier())


class OnNumbers(TextClassifier):
    """Spells out each row of numbers, so that scikit-learn's other checks can run."""

    def fit(self, X, y, groups=None):
        return super().fit(spelt(X), y, groups)

    def predict(self, X):
        return super().predict(spelt(X))

    def predict_proba(self, X):
        return super().predict_proba(spelt(X))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = False, True
        return tags


def spelt(rows):
    return [
        " ".join("abcdefghij"[int(digit)] for digit in f"{abs(sum(row)) % 1:.8f}"[2:])
        for row in np.asarray(rows, float)
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "check",
    [
        "check_estimators_fit_returns_self",
        "check_estimators_overwrite_params",
        "check_dont_overwrite_parameters",
        "check_dict_unchanged",
        "check_fit_score_takes_y",
        "check_fit_idempotent",
        "check_fit_check_is_fitted",
        "check_estimators_pickle",
        "check_pipeline_consistency",
        "check_methods_sample_order_invariance",
        "check_classifiers_one_label",
        "check_classifiers_regression_target",
        "check_supervised_y_2d",
        "check_requires_y_none",
    ],
)
def test_scikit_learns_checks_that_fit(frozen, check):
    getattr(estimator_checks, check)("TextClassifier", OnNumbers(**frozen.get_params()))


def test_it_pickles_saves_and_leaves_the_callers_generators_alone(frozen):
    torch.manual_seed(5)
    np.random.seed(5)
    model = frozen.fit(TRAIN.text[::4], TRAIN.label[::4])
    assert torch.rand(1) == torch.rand(1, generator=torch.Generator().manual_seed(5))
    assert np.random.random() == np.random.RandomState(5).random()
    probs = model.predict_proba([*TEST.text, ""])
    assert (pickle.loads(pickle.dumps(model)).predict_proba([*TEST.text, ""]) == probs).all()
    model.save("model.ckpt")
    confidences = [one["confidence"] for one in uq_nlp.load("model.ckpt", "cpu").predict(TEST.text)]
    assert confidences == pytest.approx(probs.max(1)[:-1], abs=1e-6)
    with pytest.raises(InputError, match="exists already"):
        model.save("model.ckpt")


def test_groups_stay_in_one_fold_and_count_as_one(frozen):
    rows = TRAIN[::4]
    items = frozen.fit(rows.text, rows.label, groups=np.arange(len(rows)) // 5).predictor_.calibrator.items
    assert len(set(items.unit)) == 21


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        ("one text", ["a"], "not one text"),
        (["a", None], ["a", "b"], "Row 2 is no text"),
        (["a", "b"], ["a", None], "A label is missing"),
        (["a", "b", "c"], ["a", "b"], "inconsistent numbers"),
        ([["a", "b"], ["c", "d"]], ["a", "b"], "one column"),
    ],
)
def test_bad_input_is_refused(frozen, texts, labels, message):
    with pytest.raises(ValueError, match=message):
        frozen.fit(texts, labels)
    with pytest.raises(NotFittedError):
        frozen.predict(["a"])


@pytest.mark.slow
@pytest.mark.parametrize("method", ["FrozenTransformer", "FewShotTransformer"])
def test_it_prints_nothing_and_writes_nothing(backbones, method):
    script = f"""
import pandas, uq_nlp
rows = pandas.read_csv({str(SAMPLES / "intents_train.csv")!r})[::4]
model = uq_nlp.TextClassifier({method!r}, backbone={backbones["bert"]!r}, folds=2, trainer_options={{"max_epochs": 4}})
model.fit(rows.text, rows.label).decide(["hello"])
"""
    environment = {**os.environ, "PYTHONPATH": str(REPOSITORY)}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment, check=True)
    said = [line for line in done.stderr.splitlines() if "DataWarning" not in line and "warn_of_data" not in line]
    assert (done.stdout, said, list(Path().iterdir())) == ("", [], [])


class Kind(enum.Enum):
    BOOK = "book"
    FINE = "fine"


@pytest.mark.parametrize(
    ("y", "options"),
    [
        (pd.Series([True] * 8 + [False] * 8, dtype="boolean"), {}),
        (pd.Series([7] * 8 + [3] * 8, dtype="Int64"), {}),
        (pd.Series([Kind.BOOK] * 8 + [Kind.FINE] * 8), {}),
        (pd.Series(["a;b"] * 8 + ["a"] * 8), {"label_names": {"a;b": "both"}}),
    ],
)
def test_so_do_pandas_own_types_and_labels_that_were_renamed(frozen, y, options):
    model = frozen.set_params(data_options=options).fit(FRUIT, y)
    assert repr(model.predict(FRUIT).tolist()) == repr(y.tolist())
    assert repr(model.decide([FRUIT[0], ""]).prediction[0]) == repr(y.tolist()[0])


@pytest.mark.parametrize("options", [{"min_recall": 0.9}, {"method_options": {"max_eror": 0.1}}])
def test_a_mistaken_option_is_refused(frozen, options):
    with pytest.raises(InputError, match=r"min_recall|max_eror"):
        frozen.set_params(**options).fit(FRUIT, [0, 1] * 8)
