"""The configs of configs/record, their stored results, and what docs/results.md says of them."""

import json

import pytest
import yaml

from tests.cli.running import metrics_of, printed_checkpoint, uq_nlp
from tests.making import REPOSITORY

RECORD = REPOSITORY / "configs/record"
on_clinc = pytest.mark.parametrize("config", sorted(RECORD.glob("clinc_*.yaml")), ids=lambda config: config.stem)


def stored(config):
    return json.loads((REPOSITORY / "results/record" / config.stem / "metrics.json").read_text())


@pytest.mark.slow
@on_clinc
def test_the_config_has_the_settings_and_rows_of_the_stored_run(monkeypatch, corpora, backbones, config):
    monkeypatch.setenv("UQ_NLP_DATA", str(corpora))
    tiny = [f"--model.backbone={backbones['bert']}", "--trainer.max_steps=2", "--trainer.precision=32-true"]
    checkpoint = printed_checkpoint(uq_nlp("fit", "--config", config, *tiny, "--trainer.logger=false"))
    new, old = metrics_of(checkpoint, "--trainer.logger=false"), stored(config)
    new["settings/model/backbone"] = yaml.safe_load(config.read_text())["model"]["init_args"]["backbone"]
    same = [key for key in old if key.startswith(("settings/model", "settings/data", "fitted/num"))]
    assert {key: new[key] for key in same} == {key: old[key] for key in same}


@on_clinc
@pytest.mark.parametrize("score", ["gp_variance", "max_prob"])
def test_the_page_has_the_stored_figures(config, score):
    keys = ["test/accuracy", "test/ece", f"ood/auroc/{score}", f"ood/aupr/{score}"]
    figures = " | ".join(f"{stored(config)[key]:.4f}".removeprefix("0") for key in keys)
    assert f"| `{config.stem}` | `{score}` | {figures} |" in (REPOSITORY / "docs/results.md").read_text("utf-8")


@pytest.mark.parametrize(("name", "key"), [("danplus_xlmr", "span_f1"), ("finnish_xlmr", "accuracy")])
def test_a_taggers_config_and_figures_are_those_of_its_stored_run(name, key):
    config = RECORD / f"{name}.yaml"
    run, given = stored(config), yaml.safe_load(config.read_text())["model"]["init_args"]
    assert {option: run.get(f"settings/model/{option}", run.get(f"settings/{option}")) for option in given} == given
    keys = [f"{split}/{kind}{key}" for split in ("test", "ood") for kind in ("", "calibrated/")]
    figures = " | ".join(f"{run[one]:.3f}".removeprefix("0") for one in keys)
    [row] = [line for line in (REPOSITORY / "docs/results.md").read_text("utf-8").splitlines() if f"`{name}`" in line]
    assert row.endswith(f"| {figures} |")
