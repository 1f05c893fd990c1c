import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.cli.running import uq_nlp
from tests.making import REPOSITORY
from uq_nlp import evaluate
from uq_nlp.calibration import Calibrator
from uq_nlp.errors import InputError


def table(rows, seed):
    rng = np.random.default_rng(seed)
    probs = rng.dirichlet([0.3] * 3, rows)
    return pd.DataFrame(probs, columns=[*"abc"]).assign(label=[rng.choice([*"abc"], p=row) for row in probs])


@pytest.fixture
def stored():
    evaluate(table(200, 0), calibration=table(600, 1), max_error=0.2, output="out")
    return pd.read_parquet("out/predictions/test.parquet")


def test_a_saved_calibrator_decides_as_evaluate_did_and_needs_no_pytorch(stored):
    table(200, 0)[[*"cab"]].to_csv("new.csv", index=False)
    script = f"""
import sys
sys.path.insert(0, {str(REPOSITORY)!r})
from uq_nlp.cli import main
main(["decide", "--calibrator=out/calibrator.json", "--input=new.csv", "--output=new.jsonl"])
assert "torch" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "300 calibration rows" in done.stderr
    assert "at most 20% of the answered texts are wrong" in done.stderr
    calibrator = Calibrator.load("out/calibrator.json")
    from_file = [json.loads(line) for line in Path("new.jsonl").read_text().splitlines()]
    assert 0 < stored.abstain.sum() < 200
    for results in (from_file, calibrator.predict(table(200, 0)[[*"abc"]].to_numpy())):
        assert [one["abstain"] for one in results] == list(stored.abstain)
        assert [one["familiarity"] for one in results] == pytest.approx(list(stored.familiarity))
        assert [one["prediction_set"] for one in results] == [list(labels) for labels in stored.prediction_set]


@pytest.mark.parametrize("probs", [[[0.5, 0.5]], [[2.0, -1.0, 0.0]], [[0.5, 0.1, 0.1]], [[np.nan, 0.5, 0.5]], "abc"])
def test_what_is_no_table_of_this_models_probabilities_is_refused(stored, probs):
    with pytest.raises(InputError):
        Calibrator.load("out/calibrator.json").predict(probs)


@pytest.mark.parametrize("name", ["calibrator.json", "metrics.json"])
def test_the_output_replaces_none_of_the_evaluations_files(refused, stored, name):
    table(9, 0).to_csv("new.csv", index=False)
    refused("would replace", "decide", "--calibrator=out/calibrator.json", "--input=new.csv", f"--output=out/{name}")


def test_a_checkpoint_is_not_called_damaged(refused, checkpoint):
    refused("is a checkpoint", "decide", f"--calibrator={checkpoint}", "--input=new.csv")


def test_words_keep_their_order_and_their_sentences_names_and_python_agrees():
    def words(seed):
        places = {"sentence": [f"{900 - row // 4:04}" for row in range(200)], "position": np.arange(200) % 4}
        return table(200, seed).assign(**places, text=[f"w{seed}x{row}" for row in range(200)])

    evaluate(words(0), calibration=words(1), conformal_score="aps", output="out")
    (shuffled := words(2).sample(frac=1, random_state=0)).to_csv("new.csv", index=False)
    results = pd.DataFrame(
        map(json.loads, uq_nlp("decide", "--calibrator=out/calibrator.json", "--input=new.csv").splitlines())
    )
    keys = ["sentence", "position", "text"]
    assert results[keys].to_numpy().tolist() == shuffled[keys].to_numpy().tolist()
    assert list(results.label) == list(shuffled[[*"abc"]].idxmax(axis=1))
    in_python = Calibrator.load("out/calibrator.json").predict(words(2))
    assert list(results.prediction_set) == [in_python[row]["prediction_set"] for row in shuffled.index]
