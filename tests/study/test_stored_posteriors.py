"""The runs of results/posteriors, and what docs/results.md says of them."""

import json

import pytest
import yaml

from tests.making import REPOSITORY

NAMES = ("transformer", "laplace_transformer", "swag_transformer")


def stored(name):
    return json.loads((REPOSITORY / "results/posteriors" / name / "metrics.json").read_text())


@pytest.mark.parametrize("name", NAMES)
def test_the_config_has_the_settings_of_the_stored_run(name):
    model = yaml.safe_load((REPOSITORY / f"configs/clinc_plus/{name}.yaml").read_text())["model"]
    run = stored(name)
    assert run["settings/model"] == f"uq_nlp.methods.{model['class_path']}"
    assert {key: run[f"settings/model/{key}"] for key in model["init_args"]} == model["init_args"]


@pytest.mark.parametrize(
    ("title", "key", "decimals"),
    [
        ("Accuracy", "test/accuracy", 4),
        ("ECE as trained", "test/ece", 4),
        ("ECE after scaling", "test/calibrated/ece", 4),
        ("AUROC by `entropy`", "ood/auroc/entropy", 3),
        ("AUROC by `mutual_information`", "ood/auroc/mutual_information", 3),
        ("Conformal coverage", "test/conformal/coverage", 3),
        ("Conformal width", "test/conformal/width", 2),
        ("Flagged as unfamiliar", "test/unfamiliar", 3),
        ("Answered", "test/selective/answered", 3),
        ("Error among the answered", "test/selective/error", 3),
        ("Out-of-scope requests flagged", "ood/unfamiliar", 3),
        ("Out-of-scope requests answered", "ood/selective/answered", 3),
    ],
)
def test_the_page_has_the_stored_figures(title, key, decimals):
    cells = [f"{run[key]:.{decimals}f}".removeprefix("0") if key in run else "" for run in map(stored, NAMES)]
    assert f"| {title} | {' | '.join(cells)} |" in (REPOSITORY / "docs/results.md").read_text("utf-8")
