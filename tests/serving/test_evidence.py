import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import uq_nlp as package
from tests.cli.running import fit, small_flags, uq_nlp
from tests.making import rows_of
from uq_nlp.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
KEYS = {"red": "zebra", "green": "quartz", "<b>": "<jinx>"}
FILLERS = list(rows_of("intents_train.csv").text)
LONG = f"Ünï  {' '.join(FILLERS[:12])} quartz\n{' '.join(FILLERS[12:20])}"
TEXTS = [f"{FILLERS[-1]} zebra now", "", LONG]


@pytest.fixture(
    scope="module", params=["FrozenTransformer", pytest.param("FewShotTransformer", marks=pytest.mark.slow)]
)
def run(request, backbones, tmp_path_factory):
    """One word of each text tells its class."""
    folder = tmp_path_factory.mktemp("keys")
    labels = [*KEYS] * 50
    texts = [f"{FILLERS[2 * row]} {KEYS[label]} {FILLERS[2 * row + 1]}" for row, label in enumerate(labels)]
    pd.DataFrame({"text": texts, "label": labels}).to_csv(folder / "train.csv")
    pd.DataFrame({"text": [f"{FILLERS[-2]} {KEYS['<b>']}", TEXTS[0]], "label": "red"}).to_csv(folder / "test.csv")
    data = [f"--data.{split}_file={folder / split}.csv" for split in ("train", "test")]
    flags = ["--data.max_length=24", "--data.folds=2", "--model.prompt=the text: ", f"--output={folder / 'run'}"]
    fit(*flags, model=small_flags(request.param, backbones["roberta"]), data=data)
    return folder / "run"


@pytest.mark.slow
def test_the_deciding_word_comes_first_with_its_offsets_in_a_checkpoint_and_its_export(run):
    checkpoint = run / "checkpoints/best.ckpt"
    exported = package.export(checkpoint, "served").folder
    due, found = (package.load(path, "cpu").predict(TEXTS, explain=True) for path in (checkpoint, exported))
    assert [[word["text"] for word in result["evidence"][:1]] for result in due] == [["zebra"], [], ["quartz"]]
    for text, result, other in zip(TEXTS, due, found, strict=True):
        assert all(text[word["start"] : word["end"]] == word["text"] for word in result["evidence"])
        assert other["evidence"] == [
            word | {"weight": pytest.approx(word["weight"], abs=1e-3)} for word in result["evidence"]
        ]
    plain = package.load(checkpoint, "cpu").predict(TEXTS)
    assert plain == [{key: value for key, value in result.items() if key != "evidence"} for result in due]


def test_deleting_the_named_word_costs_far_more_than_deleting_another(run):
    predictor = package.load(run / "checkpoints/best.ckpt", "cpu")
    texts = [f"{filler} zebra" for filler in FILLERS[-30:]]
    named = [result["evidence"][0] for result in predictor.predict(texts, explain=True)]
    without_named = [text[: word["start"]] + text[word["end"] :] for text, word in zip(texts, named, strict=True)]

    def red(texts):
        return predictor.outputs(predictor.encode([[text] for text in texts])).probs[:, 2].mean()

    assert red(texts) - red(without_named) > 3 * abs(red(texts) - red([text.partition(" ")[2] for text in texts]))


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_the_command_writes_it_and_may_write_over_it(run, ending):
    pd.DataFrame({"text": TEXTS, "evidence": "theirs"}).to_csv("new.csv", index=False)
    for _ in range(2):
        uq_nlp(
            "predict",
            "--ckpt_path",
            run / "checkpoints/best.ckpt",
            "--input=new.csv",
            "--explain",
            f"--output=a.{ending}",
        )
    if ending == "csv":
        table = pd.read_csv("a.csv")
        assert (json.loads(table.evidence[0])[0], table.input_evidence[0]) == ("zebra", "theirs")
    else:
        assert json.loads(Path("a.jsonl").read_text("utf-8").splitlines()[0])["evidence"][0]["text"] == "zebra"


def test_the_page_shows_it_for_the_mistakes_and_needs_no_model_to_do_so_again(run):
    uq_nlp("test", "--ckpt_path", run / "checkpoints/best.ckpt", "--output=tested")
    page = Path("tested/report.html").read_text("utf-8")
    assert "jinx" in re.findall('<code dir="auto">(.*?)</code>', page)
    assert "<jinx>" not in page
    uq_nlp("report", "tested")
    assert Path("tested/report.html").read_text("utf-8") == page


def test_an_older_frozen_checkpoint_explains_and_other_models_say_that_they_cannot():
    stored = Path(__file__).parents[1] / "stored" / "release_0_2"
    [result] = package.load(stored / "frozen/checkpoints/best.ckpt", "cpu").predict(FILLERS[:1], explain=True)
    assert np.all(np.diff([word["weight"] for word in result["evidence"]]) <= 0)
    assert result["evidence"]
    for model in ("exports/classifier", "exports/tagger", "laplace/checkpoints/best.ckpt"):
        with pytest.raises(InputError, match="cannot explain"):
            package.predict(stored / model, ["a text"], "answers.csv", explain=True)
    assert not Path("answers.csv").exists()
