"""Make the files of the present format, which every later version must open: ``python -m tests.stored.make``.

Run it once for each new format, and never replace an earlier one's folder. All weights start at random, and are trained
on the package's sample corpora.
"""

import contextlib
import shutil
from pathlib import Path

import yaml

from tests.backbones import save_backbone
from tests.cli.running import uq_nlp
from tests.making import METHODS, SAMPLES
from uq_nlp.api.run_folder import snake_case
from uq_nlp.checkpoints.checkpoint import FORMAT_VERSION

NAME = f"format_{FORMAT_VERSION}"
# Checkpoints keep absolute paths, so they are made in a folder that is nobody's own.
WORKSHOP = Path("/tmp", NAME)
ROWS = {"intents_train.csv": 121, "intents_test.csv": 9, "intents_out_of_scope.csv": 5}
SENTENCES = {"entities_train.conll": 40, "entities_test.conll": 3, "entities_chat.conll": 2}
SHORT = {"trainer.max_epochs": 2, "trainer.logger": False, "trainer.accelerator": "cpu", "data.val_size": 0.4}
SHORT |= {"model.learning_rate": 0.02, "model.conformal_alpha": 0.2}
SPECIAL = {
    "SNGPTransformer": {"model.dense_size": 8, "model.num_random_features": 16},
    "DDUTransformer": {"model.dense_size": 8},
    "LSTMEnsemble": {"model.num_members": 2},
    "TransformerEnsemble": {"model.num_members": 2},
}


def tiny(name):
    if "LSTM" in name:
        return {"model": name, "model.embedding_size": 4, "model.hidden_size": 4, "data.vocab_size": 80}
    return {"model": name, "model.backbone": str(WORKSHOP / "backbone")}


def corpus(data, files, methods):
    train, test, ood = (f"data/{name}" for name in files)
    return {
        "data": data,
        "overrides": {"data.train_file": train, "data.test_file": test, "data.ood_files": {"other": ood}, **SHORT},
        "methods": {snake_case(name): tiny(name) | SPECIAL.get(name, {}) for name in methods},
    }


def make():
    Path("data").mkdir()
    for counts, end in ((ROWS, "\n"), (SENTENCES, "\n\n")):
        for name, count in counts.items():
            Path("data", name).write_text(end.join((SAMPLES / name).read_text("utf-8").split(end)[:count]) + "\n")
    save_backbone("bert", "backbone", width=4, vocab_size=150)
    corpora = {
        "intents": corpus("TextClassificationDataModule", ROWS, METHODS),
        "entities": corpus("TokenClassificationDataModule", SENTENCES, ["LSTM"]),
    }
    Path("study.yaml").write_text(yaml.safe_dump({"seeds": [0], "corpora": corpora}, sort_keys=False))
    uq_nlp("study", "study.yaml", "--output=study", "--keep_checkpoints")
    uq_nlp("fit", "--config=study/entities/lstm/all/0/config.yaml")
    shutil.move("runs/token_classification/lstm/version_0/checkpoints/last.ckpt", ".")
    frozen = [f"--{name}={value}" for name, value in tiny("FrozenTransformer").items()]
    uq_nlp("fit", *frozen, "--data.train_file=data/intents_train.csv", "--trainer.logger=false", "--output=folds")
    for folder in ("runs", "backbone", "study/figures"):
        shutil.rmtree(folder)
    for pattern in ("report.html", "table.*", "log.txt", ".lock"):
        for path in Path().rglob(pattern):
            path.unlink()


if __name__ == "__main__":
    WORKSHOP.mkdir()
    with contextlib.chdir(WORKSHOP):
        make()
    shutil.copytree(WORKSHOP, Path(__file__).parent / NAME)
    shutil.rmtree(WORKSHOP)
