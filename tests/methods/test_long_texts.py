from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

import uq_nlp
from tests.backbones import save_classifier, save_language_model
from tests.making import INTENT_LABELS, METHODS, SAMPLES, data_for, each_of, intents, ready, rows_of, small
from uq_nlp.data.batching import collate
from uq_nlp.data.encoding import Encoding
from uq_nlp.data.padding import with_windows
from uq_nlp.errors import InputError
from uq_nlp.methods import FineTuned, LanguageModel, Transformer
from uq_nlp.networks import classifier

pytestmark = pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
QUIET = {"accelerator": "cpu", "logger": False, "enable_progress_bar": False}
ROWS = rows_of("intents_train.csv")
START = " ".join(ROWS.text[:20])
TEXTS = [f"{START} {end}" for end in ("renew my loan " * 20, "when do you open " * 20)]


def probs(predictor, texts):
    return predictor.outputs(predictor.encode([[text] for text in texts])).probs


def assert_reads_whole(predictor):
    both = probs(predictor, [*TEXTS, "hello"])
    assert abs(both[0] - both[1]).max() > 1e-5
    assert not any(result["truncated"] for result in predictor.predict(TEXTS))
    if not getattr(predictor.method, "is_random", False):
        np.testing.assert_allclose(
            both, np.concatenate([probs(predictor, [one]) for one in (*TEXTS, "hello")]), atol=1e-4
        )


@each_of([name for name in METHODS if "Transformer" in name])
@pytest.mark.slow
def test_the_end_of_a_long_text_counts_in_training_in_serving_and_in_an_export(backbones, name, monkeypatch):
    monkeypatch.setattr(classifier, "MOST_TOKENS", 500)
    data = intents(tokenizer=None, train_size=60, val_size=0.2, max_length=10, batch_size=20)
    run = uq_nlp.fit(small(name, backbones["bert"]), data, max_epochs=2, **QUIET)
    assert any(row.later_windows for row in data.encoded("train").rows)
    predictor = uq_nlp.load(run.checkpoint, "cpu")
    assert_reads_whole(predictor)
    if not predictor.method.why_not_exported:
        exported = uq_nlp.load(uq_nlp.export(run.checkpoint, "served").folder)
        np.testing.assert_allclose(probs(exported, TEXTS), probs(predictor, TEXTS), atol=1e-4)


def test_a_fine_tuned_model_gives_the_mean_of_its_windows_logits(backbones):
    folder = save_classifier(backbones["bert"], "tuned", INTENT_LABELS)
    run = uq_nlp.calibrate(data=SAMPLES / "intents_test.csv", method=FineTuned(folder), **QUIET)
    predictor = uq_nlp.load(run.checkpoint, "cpu")
    windows = with_windows(predictor.encode([TEXTS[:1]]).rows)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    logits = [model(torch.tensor([one.input_ids])).logits[0].detach() for one in windows]
    due = np.average(logits, 0, weights=[len(one.input_ids) for one in windows])
    assert len(windows) > 3
    np.testing.assert_allclose(probs(predictor, TEXTS[:1])[0], torch.tensor(due).softmax(0), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["two tokenizers", "language model"])
def test_so_do_other_given_models(backbones, kind):
    if kind == "two tokenizers":
        method = FineTuned([save_classifier(backbones[one], one, INTENT_LABELS) for one in ("bert", "roberta")])
    else:
        method = LanguageModel(save_language_model(backbones["roberta"], "decoder", max_position_embeddings=256))
    run = uq_nlp.calibrate(data=SAMPLES / "intents_test.csv", method=method, **QUIET)
    assert_reads_whole(uq_nlp.load(run.checkpoint, "cpu"))


@pytest.mark.parametrize("name", ["Transformer", "FewShotTransformer"])
def test_a_step_in_parts_has_the_gradient_of_the_whole(backbones, name, monkeypatch):
    method = small(name, backbones["bert"])
    method.connect(ready(data_for(method, intents)))
    method.train().apply(lambda module: setattr(module, "p", 0.0))
    batch = collate(Encoding([[text] for text in TEXTS], method.schema, 32).rows, 0, method.schema.task)
    weight = method.encoders[0].stack[0].output.dense.weight
    gradients, held = [], []
    for most in (10**6, 100):
        monkeypatch.setattr(classifier, "MOST_TOKENS", most)
        held.append(0)

        def count(tensor):
            held[-1] += tensor.numel()
            return tensor

        with torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor):
            reading = method.network.read(batch)
        gradients.append(torch.autograd.grad(reading.features[:, 0].sum() + reading.tokens[..., 1].sum(), weight))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)
    assert held[1] < held[0] / 10


def test_max_tokens_cuts_and_stays_as_at_fit(backbones):
    data = intents(tokenizer=None, train_size=30, val_size=0.2)
    run = uq_nlp.fit(Transformer(backbones["bert"], max_tokens=100), data, max_steps=1, **QUIET)
    predictor = uq_nlp.load(run.checkpoint, "cpu")
    assert [result["truncated"] for result in predictor.predict([*TEXTS, "hello"])] == [True, True, False]
    np.testing.assert_allclose(*probs(predictor, TEXTS), atol=1e-6)
    with pytest.raises(InputError, match="fitted with max_tokens 100"):
        Transformer.load_from_checkpoint(run.checkpoint, max_tokens=200)


@pytest.mark.parametrize("model", ["frozen/checkpoints/best.ckpt", "exports/int8"])
def test_an_older_model_still_cuts_since_it_was_calibrated_so(model):
    stored = Path(__file__).parents[1] / "stored" / "release_0_3"
    results = pd.DataFrame(uq_nlp.load(stored / model, "cpu").predict(TEXTS))
    assert results.truncated.all()
    assert results.confidence[0] == pytest.approx(results.confidence[1])
