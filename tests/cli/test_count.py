import numpy as np
import pandas as pd
import pytest

from tests.cli.running import uq_nlp
from tests.making import REPOSITORY, rows_of
from uq_nlp import count
from uq_nlp.errors import DataWarning, InputError


@pytest.fixture
def answered():
    """30% are spam, and the model calls a quarter of the others so too. 300 rows have a person's label."""
    generator = np.random.default_rng(0)
    truth = np.where(np.arange(3000) % 10 < 3, "spam", "ham")
    model = np.where(generator.random(3000) < 0.25, "spam", truth)
    label = np.where(generator.permutation(3000) < 300, truth, "")
    day = np.where(np.arange(3000) < 1000, "2026-01-31", "2026-02-01T00:10:00+02:00")
    return pd.DataFrame({"text": [f"text {row}" for row in range(3000)], "model": model, "label": label, "day": day})


def test_a_biased_labeller_is_corrected(answered):
    answered.to_csv("all.csv", index=False)
    printed = uq_nlp("count", "--input=all.csv", "--prediction_column=model", "--output=shares.csv")
    spam = pd.read_csv("shares.csv", index_col="label").loc["spam"]
    assert spam.low < 0.3 < spam.high < spam.raw_share == pytest.approx((answered.model == "spam").mean())
    sample = answered[answered.label != ""]
    assert f"agrees with {(sample.model == sample.label).mean():.1%} of the 300 random labels" in printed


def test_without_labels_there_are_only_raw_counts(answered):
    answered.drop(columns="label").to_csv("all.csv", index=False)
    assert "raw counts" in uq_nlp("count", "--input=all.csv", "--prediction_column=model", "--output=shares.csv")
    assert list(pd.read_csv("shares.csv")) == ["label", "raw_share", "raw_count"]


def test_by_month(answered):
    table = count(input=answered, prediction_column="model", by="day", period="month").table
    spam = table[table.label == "spam"]
    assert list(zip(spam.day, spam.num_rows, strict=True)) == [("2026-01", 1000), ("2026-02", 2000)]
    assert ((spam.low < 0.3) & (spam.high > 0.3)).all()


def test_a_group_without_a_sample_has_no_share(answered):
    answered.loc[:999, "label"] = ""
    table = count(input=answered, prediction_column="model", by="day").table
    assert table.share.isna().tolist() == [True, True, False, False]


def test_the_sample_may_stand_in_a_file_of_its_own(answered):
    sample = answered[answered.label != ""][["text", "label"]]
    apart = count(input=answered.drop(columns="label"), prediction_column="model", labelled=sample)
    assert apart.rows == count(input=answered, prediction_column="model").rows


def test_a_class_that_the_model_never_gives_is_counted(answered):
    answered.loc[(answered.label == "ham") & (answered.index % 10 == 9), "label"] = "scam"
    scam = count(input=answered, prediction_column="model").table.set_index("label").loc["scam"]
    assert scam.raw_count == 0
    assert scam.low < 0.1 < scam.high


def test_picked_rows_are_no_sample(answered):
    with pytest.raises(InputError, match="picked all the labelled rows"):
        count(input=answered.assign(suggested_by="margin"), prediction_column="model")
    confidence = np.where(answered.label == "", 0.9, 0.55) + answered.index / 1e5
    with pytest.raises(InputError, match="no random sample"):
        count(input=answered.assign(confidence=confidence), prediction_column="model")


@pytest.mark.parametrize("column", ["model", "label"])
def test_a_sample_of_only_one_class_is_refused(answered, column):
    answered.loc[answered[column] != "spam", "label"] = ""
    with pytest.raises(InputError, match="no random sample: the model gives one class to"):
        count(input=answered, prediction_column="model")


@pytest.mark.parametrize("cell", ["ham;spam", '["ham", "spam"]'])
def test_several_labels_in_a_cell_need_the_flag(answered, cell):
    answered.loc[:299, "model"] = cell
    with pytest.raises(InputError, match="Add --multi_label"):
        count(input=answered, prediction_column="model")
    table = count(input=answered, prediction_column="model", multi_label=True).table
    assert (set(table.label), table.raw_count.sum()) == ({"ham", "spam"}, 3300)


@pytest.mark.parametrize(
    ("column", "cell", "notice", "num_classes"),
    [
        ("label", "?", "is no label", 2),
        ("label", "spamm", "never gives 'spamm'", 3),
        ("model", "", "empty in 1 rows", 2),
        ("model", "spam.", "Check their spelling", 3),
    ],
)
def test_odd_cells_get_a_notice(answered, column, cell, notice, num_classes):
    answered.loc[0, column] = cell
    with pytest.warns(DataWarning, match=notice):
        assert len(count(input=answered, prediction_column="model").rows) == num_classes


def test_labels_and_answers_of_other_names_are_refused(answered):
    with pytest.raises(InputError, match="share no name"):
        count(input=answered.assign(model=(answered.model == "spam").astype(int)), prediction_column="model")


def test_a_checkpoints_training_rows_are_no_sample(checkpoint):
    train, test = rows_of("intents_train.csv"), rows_of("intents_test.csv")
    with pytest.raises(InputError, match="trained on them"), pytest.warns(DataWarning, match="trained on"):
        count(checkpoint, pd.concat([train, test.assign(label="")]), train_file=train)
    test.loc[test.index % 2 == 0, "label"] = ""
    with pytest.warns(DataWarning, match="trained on"):
        counted = count(checkpoint, pd.concat([train, test]))
    assert counted.num_sampled < len(test) + len(train) / 4
    assert counted.table.share.sum() == pytest.approx(1, abs=0.01)


def test_a_tagger_is_refused(tagger):
    with pytest.raises(InputError, match="tags words"):
        count(tagger, ["a text"])


def test_a_checkpoint_of_several_labels_counts_each():
    rows = rows_of("topics.csv")
    part = rows.assign(labels=rows.labels.sample(90, random_state=0))
    model = REPOSITORY / "tests/stored/release_0_5/exports/multi_label"
    with pytest.warns(DataWarning, match="training rows are not at hand"):
        table = count(model, part).table.set_index("label")
    true = rows.labels.str.get_dummies(";").mean()[table.index]
    assert true.between(table.low, table.high).sum() >= 6
    assert table.share.sum() == pytest.approx(true.sum(), abs=0.1)
