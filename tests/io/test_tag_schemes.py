import pandas as pd
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from seqeval.metrics.sequence_labeling import get_entities

import uq_nlp
from tests.backbones import save_classifier
from tests.making import ready, small_lstm, write
from uq_nlp.data import TokenClassificationDataModule
from uq_nlp.errors import DataWarning, InputError
from uq_nlp.methods import FineTuned
from uq_nlp.tasks.tag_schemes import BIOES, IOB1, IOB2, in_scheme, scheme_of

pytestmark = pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
QUIET = {"accelerator": "cpu", "logger": False, "enable_progress_bar": False}
TAGS = {
    IOB2: "O B-LOC I-LOC B-LOC O B-PER",
    IOB1: "O I-LOC I-LOC B-LOC O I-PER",
    BIOES: "O B-LOC E-LOC S-LOC O S-PER",
}
WORDS = ["north", "lamp", "quickly", "seven", "orange", "window", "butter", "jumps"]


def conll(scheme, count, start=0):
    sentences = (
        zip([f"{word}{word}", "New", "York", word.title(), "and", "Anna"], TAGS[scheme].split(), strict=True)
        for word in WORDS[start : start + count]
    )
    return str(
        write(f"{scheme}.conll", "\n".join("".join(f"{word}\t{tag}\n" for word, tag in own) for own in sentences))
    )


@pytest.mark.parametrize("target", TAGS)
@pytest.mark.parametrize("source", TAGS)
def test_each_scheme_is_known_and_becomes_any_other(source, target):
    assert scheme_of([TAGS[source].split()]) == source
    assert in_scheme([TAGS[source].split()], target, []) == [TAGS[target].split()]


@settings(max_examples=100, derandomize=True)
@given(
    st.lists(st.sampled_from(["O", "B-A", "I-A", "B-B", "I-B"]), min_size=1, max_size=12), st.sampled_from(list(TAGS))
)
def test_the_entities_stay_what_they_were(tags, scheme):
    assert get_entities(in_scheme([tags], scheme, [])[0]) == get_entities(tags)


def test_the_models_own_spelling_is_kept_and_other_labels_are_not_touched():
    assert in_scheme([["B-LOC", "B-LOC", "I-LOC"]], BIOES, ["O", "LOC-U", "LOC-B", "LOC-L"]) == [
        ["LOC-U", "LOC-B", "LOC-L"]
    ]
    assert scheme_of([["NOUN", "VERB"]]) is None
    assert in_scheme([["I-LOC", None]], IOB2, []) == [["I-LOC", None]]


@pytest.mark.parametrize("other", [IOB1, BIOES])
def test_a_file_in_another_scheme_is_converted_at_fit_and_at_test(other):
    data = TokenClassificationDataModule([conll(other, 1), conll(IOB2, 6, 1)], val_size=2)
    with pytest.warns(DataWarning, match="the tags of 1 sentences are converted to the model's IOB2"):
        run = uq_nlp.fit(small_lstm(), data, max_steps=1, **QUIET)
    assert set(data.labels) == set(TAGS[IOB2].split())
    uq_nlp.test(run.checkpoint, conll(other, 1, 7), **QUIET)
    assert list(pd.read_parquet(run.folder / "predictions/test.parquet").label) == TAGS[IOB2].split()


@pytest.mark.parametrize(("stray", "due"), [("I-LOC", "I-LOC"), ("S-LOC", "B-LOC")])
def test_a_rare_slip_stays_as_published_and_a_foreign_tag_does_not(stray, due):
    path = write("a.conll", "In\tO\nOslo\tB-LOC\n\n" * 60 + f"In\tO\nRome\t{stray}\n")
    assert TokenClassificationDataModule(path).given_rows("train")[-1].labels == ["O", due]


def test_a_training_file_keeps_its_own_scheme():
    data = ready(TokenClassificationDataModule(conll(IOB1, 4), val_file=conll(IOB2, 4, 4), tokenizer="train"))
    assert data.splits["val"]["labels"][0] == data.splits["train"]["labels"][0] == TAGS[IOB1].split()


@pytest.mark.parametrize(("answer", "scheme"), [("I-LOC", IOB1), ("B-LOC", IOB2)])
def test_a_fine_tuned_model_shows_its_scheme_by_its_answers(backbones, answer, scheme):
    labels = ["O", "B-LOC", "I-LOC", "B-PER", "I-PER"]
    folder = save_classifier(backbones["bert"], "tagger", labels, "Token")
    model = transformers.AutoModelForTokenClassification.from_pretrained(folder)
    with torch.no_grad():
        model.classifier.bias[labels.index(answer)] = 100
    model.save_pretrained(folder)
    data = TokenClassificationDataModule(val_file=conll(IOB2 if scheme == IOB1 else IOB1, 8))
    run = uq_nlp.calibrate(method=FineTuned(folder), data=data, **QUIET)
    assert run.data.splits["val"]["labels"][0] == TAGS[scheme].split()


def test_a_sheet_of_bare_types_is_refused_with_its_line():
    write("sheet.csv", "row,suggested_by,sentence_id,words,labels\n0,margin,row 0,In,O\n0,margin,row 0,Oslo,LOC\n")
    for files in (["sheet.csv", conll(IOB2, 8)], [conll(IOB2, 8), "sheet.csv"]):
        with pytest.raises(InputError, match=r"sheet.csv, line 3: 'LOC' is no entity tag like 'B-LOC'"):
            ready(TokenClassificationDataModule(files, tokenizer="train"))
