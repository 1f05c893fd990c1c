"""An exported folder gives what its checkpoint gives."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
import torch

import uq_nlp as package
from tests.backbones import save_classifier
from tests.cli.running import uq_nlp
from tests.making import ENTITY_TAGS, INTENT_LABELS, SAMPLES, entities, intents, rows_of, small, write
from uq_nlp import methods
from uq_nlp.data import TextClassificationDataModule
from uq_nlp.errors import InputError
from uq_nlp.serving import graph

pytestmark = pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
QUIET = {"accelerator": "cpu", "enable_progress_bar": False, "logger": False}
FIXED = ["LSTM", "LSTMEnsemble", "Transformer", "TransformerEnsemble", "SNGPTransformer", "DDUTransformer"]
FIXED += ["FrozenTransformer", "FewShotTransformer", "LaplaceTransformer"]
TEXTS = [*rows_of("intents_test.csv").text[::4], "", "x", "Anna went to Oslo . " * 40]


def fitted(method, make=intents, **options):
    return package.fit(
        method, make(tokenizer=None, folds=0), resumable=False, **{"max_steps": 6} | options, **QUIET
    ).checkpoint


def leaves(value, path=""):
    if isinstance(value, dict | list):
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        return {key: leaf for name, inner in pairs for key, leaf in leaves(inner, f"{path}/{name}").items()}
    return {path: value}


def assert_same_results(checkpoint, texts=TEXTS):
    package.export(checkpoint, "exported")
    due, found = (leaves(package.load(path, "cpu").predict(texts)) for path in (checkpoint, "exported"))
    assert list(found) == list(due)
    # A score that ties with a calibration row's may fall on either side of it.
    for tolerance, is_chosen in ((2e-4, False), (0.07, True)):
        keys = [key for key in due if key.endswith("/familiarity") == is_chosen]
        assert [found[key] for key in keys] == pytest.approx([due[key] for key in keys], abs=tolerance)


@pytest.mark.parametrize("make", [intents, entities])
@pytest.mark.parametrize("name", [FIXED[0], *(pytest.param(name, marks=pytest.mark.slow) for name in FIXED[1:])])
def test_every_score_and_decision_is_the_checkpoints(backbones, name, make):
    family = ("bert", "distilbert", "roberta")[FIXED.index(name) % 3]
    assert_same_results(fitted(small(name, backbones[family], max_error=0.5), make))


@pytest.mark.slow
def test_fine_tuned_models_with_their_distance(backbones):
    folders = [save_classifier(backbones["bert"], f"model{seed}", ENTITY_TAGS, "Token", seed) for seed in (0, 1)]
    data = entities(val_file=SAMPLES / "entities_test.conll", test_file=None, tokenizer=None)
    assert_same_results(package.calibrate(method=methods.FineTuned(folders), data=data, **QUIET).checkpoint)


@pytest.mark.slow
def test_pairs_of_texts(backbones):
    folder = save_classifier(backbones["bert"], "model", INTENT_LABELS)
    config = json.loads(Path(folder, "tokenizer_config.json").read_text())
    write("model/tokenizer_config.json", json.dumps(config | {"model_input_names": ["input_ids", "token_type_ids"]}))
    rows_of("intents_test.csv").assign(second="is it so").to_csv("pairs.csv")
    data = TextClassificationDataModule(val_file="pairs.csv", text_column=["text", "second"])
    checkpoint = package.calibrate(method=methods.FineTuned(folder), data=data, **QUIET).checkpoint
    assert_same_results(checkpoint, [[text, "why not"] for text in TEXTS])


class Unsteady(methods.LSTM):
    def forward(self, batch):
        return super().forward(batch) * (1 + torch.compiler.is_exporting())


class OfOneSize(methods.LSTM):
    def forward(self, batch):
        return super().forward(batch) * len(batch.row)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: small("VariationalLSTM", None), "draws random samples"),
        pytest.param(lambda: Unsteady(hidden_size=8), "differs", marks=pytest.mark.slow),
        pytest.param(lambda: OfOneSize(hidden_size=8), "fixes the size of a batch", marks=pytest.mark.slow),
    ],
)
def test_what_would_differ_is_refused_in_one_line(make, message):
    with pytest.raises(InputError, match=message) as error:
        package.export(fitted(make()), "exported")
    assert "\n" not in str(error.value)
    assert not list(Path().glob("*exported*"))


@pytest.fixture(scope="module")
def trained(backbones, tmp_path_factory):
    method = small("Transformer", backbones["bert"], max_error=0.5)
    return fitted(method, max_steps=120, default_root_dir=tmp_path_factory.mktemp("trained"))


@pytest.mark.slow
def test_int8_has_its_own_calibration_and_no_row_depends_on_another(trained):
    printed = uq_nlp("export", "--ckpt_path", trained, "--output=int8", "--quantize")
    assert "for the checkpoint, and" in printed
    original, quantized = package.load(trained, "cpu"), package.load("int8")
    together, due = quantized.predict(TEXTS), original.predict(TEXTS)
    alone = [quantized.predict([text])[0] for text in TEXTS]
    assert leaves(alone) == pytest.approx(leaves(together), abs=1e-5)
    gaps = [
        abs(one["confidence"] - other["confidence"]) for one, other in zip(together, due, strict=True) if one["label"]
    ]
    assert 1e-5 < np.median(gaps) < 0.02
    data = intents()
    data.setup()
    served = [one["confidence"] for one in quantized.predict(data.splits["calibration"]["segments"][:])]
    np.testing.assert_allclose(quantized.calibrator.items.top.prob, served, atol=1e-5)


@pytest.mark.slow
def test_int8_needs_held_out_rows(backbones):
    run = package.fit(small("FrozenTransformer", backbones["bert"]), intents(tokenizer=None), **QUIET)
    with pytest.raises(InputError, match="calibrated again, on held-out rows"):
        package.export(run.checkpoint, "int8", quantize=True)
    with pytest.raises(InputError, match="The model trained on"):
        package.export(
            run.checkpoint, "int8", intents(tokenizer=None, val_file=SAMPLES / "intents_train.csv"), quantize=True
        )
    uq_nlp(
        "export",
        "--ckpt_path",
        run.checkpoint,
        "--output=int8",
        "--quantize",
        f"--data.val_file={SAMPLES / 'intents_test.csv'}",
    )
    assert package.load("int8").calibrator.guarantee == "exact"


@pytest.mark.slow
def test_a_folder_is_never_replaced_and_never_used_in_part(trained):
    package.export(trained, "first", max_error=0.3)
    assert package.load("first").calibrator.options.max_error == 0.3
    assert str(SAMPLES) not in Path("first/model.json").read_text()
    with pytest.raises(InputError, match="exists already"):
        package.export(trained, "first")
    package.export(trained, "second", quantize=True)
    for name in ("network.onnx", "calibrator.json"):
        shutil.copy(f"second/{name}", shutil.copytree("first", f"with {name}"))
        with pytest.raises(InputError, match=f"its {name} is not the one"):
            package.load(f"with {name}")
    write("first/model.json", '{"format_version": 99}')
    with pytest.raises(InputError, match="Upgrade"):
        package.load("first")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["exported", "VariationalLSTM", "VariationalTransformer"])
def test_threads_that_share_a_predictor_get_the_answers_of_one(backbones, trained, name):
    path = (
        package.export(trained, name).folder
        if name == "exported"
        else fitted(small(name, backbones["bert"], num_samples=2))
    )
    requests = [[text] for text in TEXTS] * 3
    due = list(map(package.load(path, "cpu").predict, requests))
    with ThreadPoolExecutor(16) as threads:
        assert list(threads.map(package.load(path, "cpu").predict, requests)) == due


@pytest.mark.slow
def test_predict_takes_the_folder(trained):
    package.export(trained, "exported")
    for path, output in ((trained, "due.csv"), ("exported", "found.csv")):
        uq_nlp("predict", "--ckpt_path", path, "--input", SAMPLES / "intents_test.csv", "--output", output)
    due, found = (pd.read_csv(name).drop(columns="familiarity") for name in ("due.csv", "found.csv"))
    pd.testing.assert_frame_equal(found, due, atol=1e-5)


@pytest.mark.slow
def test_int8_leaves_a_fine_tuned_taggers_head_as_it_is(backbones):
    folder = save_classifier(backbones["bert"], "model", ENTITY_TAGS, "Token")
    data = entities(train_file=None, val_file=SAMPLES / "entities_test.conll", test_file=None, tokenizer=None)
    package.export(
        package.calibrate(method=methods.FineTuned(folder), data=data, **QUIET).checkpoint, "int8", quantize=True
    )
    weights = onnx.load("int8/network.onnx").graph.initializer
    shapes = [tuple(one.dims) for one in weights if one.data_type == onnx.TensorProto.INT8 and len(one.dims) == 2]
    assert sorted(shapes) == [(32, 32)] * 8 + [(32, 64)] * 2 + [(64, 32)] * 2
    assert str(Path(package.__file__).parent).encode() not in Path("int8/network.onnx").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("quantize", [False, True])
def test_weights_too_large_for_one_file_lie_beside_it(trained, monkeypatch, quantize):
    monkeypatch.setattr(graph, "MOST_BYTES", 1000)
    package.export(trained, "first", quantize=quantize)
    weights = Path(shutil.move("first", "moved"), "network.onnx.data")
    due, found = (
        [one["confidence"] for one in package.load(path, "cpu").predict(TEXTS[:9])] for path in (trained, "moved")
    )
    assert found == pytest.approx(due, abs=0.1 if quantize else 1e-4)
    weights.write_bytes(weights.read_bytes()[::-1])
    with pytest.raises(InputError, match=r"its network.onnx.data is not the one"):
        package.load("moved")


@pytest.mark.slow
def test_the_working_folder_takes_an_export_that_says_what_it_reveals(monkeypatch):
    checkpoint = fitted(small("LSTM", None)).absolute()
    Path("empty").mkdir()
    monkeypatch.chdir("empty")
    assert "any word or name that stands twice" in uq_nlp("export", "--ckpt_path", checkpoint, "--output=.")
    assert sorted(path.name for path in Path().iterdir()) == [
        "calibrator.json",
        "model.json",
        "network.onnx",
        "tokenizer.json",
    ]
    assert package.load(".").predict(["hello"])[0]["label"] in INTENT_LABELS


@pytest.mark.parametrize(("allowed", "threads"), [({2, 3}, 2), (set(range(8)), 0)])
def test_an_export_keeps_to_the_cores_that_it_may_use(monkeypatch, allowed, threads):
    """Given a number of threads, ONNX Runtime pins none."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: allowed, raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    session = package.load(Path(__file__).parents[1] / "stored/release_0_3/exports/classifier").network.session
    assert session.get_session_options().intra_op_num_threads == threads
