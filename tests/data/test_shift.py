import csv
from pathlib import Path

import pytest

from tests.cli.running import uq_nlp
from tests.making import REPOSITORY
from uq_nlp.data.ngrams import END, START, KneserNey
from uq_nlp.data.shift import shift_table
from uq_nlp.io.rows import Row, to_dataset

TEXT = [["a", "b"], ["a", "c"], ["c", "b"]]


def test_kneser_ney_by_hand():
    # Of 7 distinct bigrams, 2 end in b, and they end in 4 different words. With the unseen class, there are 5.
    unigram = (2 - 0.75 + 0.75 * 4 / 5) / 7
    bigram = (1 - 0.75 + 0.75 * 2 * unigram) / 2
    assert KneserNey(TEXT).probability((START, "a", "b")) == pytest.approx((1 - 0.75 + 0.75 * 2 * bigram) / 2)


@pytest.mark.parametrize("context", [(START, START), (START, "a"), ("a", "b"), ("b", "a"), ("x", "y")])
def test_its_probabilities_sum_to_one(context):
    model = KneserNey(TEXT)
    assert sum(model.probability((*context, word)) for word in ("a", "b", "c", END, "unseen")) == pytest.approx(1)


def test_the_shift_of_a_small_set():
    def rows(*pairs):
        return to_dataset(Row([text], [label]) for text, label in pairs)

    train = rows(("a b", "x"), ("a c", "y"))
    table = shift_table(train, {"near": rows(("A  b", "x"), ("a b d e", "x")), "far": rows(("z", None))})
    half_shared = 0.75 * 0.415037  # (1, 0) against (0.5, 0.5).
    expected = {"sentences": 2, "mean_length": 3, "unseen_words": 2 / 6, "rows_in_train": 1}
    expected |= {"length_divergence": half_shared, "label_divergence": half_shared}
    assert {key: table["near"][key] for key in expected} == pytest.approx(expected, abs=1e-6)
    assert (table["far"]["label_divergence"], table["far"]["word_divergence"]) == (None, pytest.approx(1))
    assert table["train"]["perplexity"] < table["near"]["perplexity"] < table["far"]["perplexity"]


@pytest.mark.slow
def test_inspect_on_danplus(corpora):
    config = REPOSITORY / "configs/danplus/sngp_transformer.yaml"
    uq_nlp("inspect", "--config", config, f"--data.data_dir={corpora}", "--data.train_size=1000", "--output=out")
    rows = {row["set"]: row for row in csv.DictReader(Path("out/shift.csv").read_text().splitlines())}
    assert [rows[name]["sentences"] for name in ("1000 drawn", "test", "ood")] == ["1000", "565", "110"]
    for figure in ("length_divergence", "word_divergence", "unseen_words", "perplexity"):
        assert float(rows["1000 drawn"][figure]) < float(rows["test"][figure]) < float(rows["ood"][figure])
    assert len(list(Path("out/figures").iterdir())) == 6
