"""Every shipped config through the real command, on its real corpus, shrunk to a tiny network and a few steps."""

from functools import cache

import pytest
import yaml

from tests.cli.running import metrics_of, printed_checkpoint, small_flags, uq_nlp
from tests.making import METHODS, REPOSITORY
from tests.references import auroc_of
from uq_nlp.api.run_folder import snake_case
from uq_nlp.data.corpora import read_sentences

CLASSES = {snake_case(name): name for name in METHODS}
TESTED_ELSEWHERE = ("study", "search", "record")
CONFIGS = sorted(path for path in REPOSITORY.glob("configs/*/*.yaml") if path.parent.name not in TESTED_ELSEWHERE)
# The study's largest training size; the sentences and items of the test set, then of the OOD set.
SIZES = {
    "clinc_plus": (15000, [4500, 4500, 1000, 1000]),
    "danplus": (4000, [565, 10023, 110, 5086]),
    "finnish_ud": (10000, [1555, 21070, 2122, 19382]),
}


read_once = cache(read_sentences)


def test_each_corpus_has_each_method():
    names = {(config.parent.name, config.stem) for config in CONFIGS}
    assert names == {(corpus, method) for corpus in SIZES for method in CLASSES}


@pytest.mark.slow
@pytest.mark.parametrize("config", CONFIGS, ids=lambda config: f"{config.parent.name}/{config.stem}")
def test_a_config_fits_and_scores_every_word(monkeypatch, corpora, backbones, config):
    monkeypatch.setenv("UQ_NLP_DATA", str(corpora))
    monkeypatch.setattr("uq_nlp.data.corpora.read_sentences", read_once)
    name = CLASSES[config.stem]
    tiny = [*small_flags(name, backbones["distilbert"])[1:], "--trainer.max_steps=3", "--trainer.limit_val_batches=2"]
    tiny += ["--data.max_length=64"] * ("Transformer" in name)  # The tiny encoder reads little more.
    checkpoint = printed_checkpoint(uq_nlp("fit", "--config", config, *tiny, "--trainer.logger=false"))
    run = checkpoint.parents[1]
    assert run.parts[-3:-1] == (config.parent.name, config.stem)
    train_size, counts = SIZES[config.parent.name]
    assert yaml.safe_load((run / "config.yaml").read_text())["data"]["init_args"]["train_size"] == train_size
    metrics = metrics_of(checkpoint, "--data.batch_size=128", "--trainer.logger=false")
    for score in {"entropy", *METHODS[name]}:
        assert metrics[f"ood/auroc/{score}"] == auroc_of(run, "ood", score)
    assert [metrics[f"{split}/num_{unit}"] for split in ("test", "ood") for unit in ("sentences", "items")] == counts
    if config.parent.name == "danplus":
        assert metrics["ood/num_unknown_labels"] == 3
        assert metrics["ood/auroc/length"] == pytest.approx(0.962, abs=5e-4)
