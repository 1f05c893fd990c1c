"""The commands as functions, on DataFrames."""

import pandas as pd
import pytest

import uq_nlp
from tests.making import SAMPLES, rows_of, small
from uq_nlp.data import TextClassificationDataModule
from uq_nlp.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
TRAIN, TEST = rows_of("intents_train.csv"), rows_of("intents_test.csv")
QUIET = {"accelerator": "cpu", "logger": False, "enable_progress_bar": False}


@pytest.mark.slow
def test_a_dataframe_gives_what_its_file_does(backbones):
    path = SAMPLES / "intents_train.csv"
    runs = [uq_nlp.fit(small("FrozenTransformer", backbones["bert"]), data, **QUIET) for data in (path, TRAIN)]
    of_file, of_frame = (run.checkpoint for run in runs)
    assert uq_nlp.test(of_frame, **QUIET).metrics == uq_nlp.test(of_file, **QUIET).metrics
    on_frame = uq_nlp.test(of_frame, TEST, output="tested", **QUIET)
    answers = uq_nlp.predict(of_frame, TEST[::-1], device="cpu").table
    assert answers.text.sort_index().tolist() == TEST.text.tolist()
    assert uq_nlp.calibrate(of_frame, TEST, **QUIET).method.calibrator.guarantee == "exact"
    with pytest.raises(InputError, match="trained on 9 of"):
        uq_nlp.calibrate(of_file, pd.concat([TEST, TRAIN[:9]]), **QUIET)
    assert on_frame.metrics["test/calibrated/accuracy"] == pytest.approx((answers.prediction == answers.label).mean())
    audits = uq_nlp.audit(of_file).table, uq_nlp.audit(of_frame, train_file=TRAIN).table
    pd.testing.assert_frame_equal(*audits)
    pool = pd.concat([TRAIN, TEST])[["text"]]
    assert set(uq_nlp.suggest(of_frame, pool, count=9, labelled=TRAIN).table.text) < set(TEST.text)
    assert uq_nlp.monitor(of_frame, pool, train_file=TRAIN).findings["num_trained_on"] == len(TRAIN)
    assert uq_nlp.write_report("tested").findings[0].startswith(("On 130 test rows", "Its "))
    with pytest.raises(InputError, match="keeps no DataFrame"):
        uq_nlp.audit(of_frame)
    with pytest.raises(InputError, match="keeps no DataFrame"):
        uq_nlp.suggest(of_frame, pool)
    with pytest.warns(UserWarning, match="would flatter"):
        uq_nlp.monitor(of_frame, TRAIN)


def test_a_dataframe_of_words_makes_a_tagger():
    table = pd.DataFrame({"words": [["in", f"Town{name}"] for name in "abcdefghij"], "tags": [["O", "B-LOC"]] * 10})
    assert uq_nlp.inspect(table).mean_length["train"] == 2
    assert uq_nlp.fit("LSTM", table, max_epochs=1, **QUIET).data.task == "tagging"


def test_inspect_gives_a_row_for_each_set():
    table = uq_nlp.inspect(TextClassificationDataModule(TRAIN, TEST[:50], TEST[50:]), train_sizes=[100])
    assert table.sentences.to_dict() == {"train": 420, "100 drawn": 100, "val": 50, "test": 80}
    assert table.word_divergence["train"] == 0 < table.word_divergence["100 drawn"] < table.word_divergence["val"]


def test_an_unknown_method_is_refused():
    with pytest.raises(InputError, match="no method 'Bert'"):
        uq_nlp.fit("Bert", TRAIN)
