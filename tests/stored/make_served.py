"""Make what a release writes beside its studies: ``python -m tests.stored.make_served``.

These are exports, a calibrator, sheets, answers, and checkpoints that the study of `tests.stored.make` lacks. Run it
once for each release that changes one of them, and never replace an earlier one's folder. All weights start at random,
and are trained on the package's sample corpora.
"""

import contextlib
import json
import shutil
from pathlib import Path

import pandas as pd

from tests.backbones import save_backbone, save_classifier, save_language_model
from tests.cli.running import uq_nlp
from tests.labelling.making import play, start
from tests.making import SAMPLES
from uq_nlp import LabellingJob, __version__
from uq_nlp.labelling.sheets import exchange_sheets

NAME = "release_" + "_".join(__version__.split(".")[:2])
# Checkpoints keep absolute paths, so they are made in a folder that is nobody's own.
WORKSHOP = Path("/tmp", NAME)
SHORT = ["--trainer.max_epochs=4", "--trainer.logger=false", "--model.conformal_alpha=0.2", "--model.max_error=0.6"]
LSTM = ["--model=LSTM", "--model.embedding_size=8", "--model.hidden_size=8", "--model.learning_rate=0.05"]


def write_data():
    """The training file has groups, copies, near copies and a label's name."""
    Path("data").mkdir()
    rows = pd.read_csv(SAMPLES / "intents_train.csv")
    labels = sorted(set(rows.label))[:3]
    rows = rows[rows.label.isin(labels)]
    name = pd.DataFrame({"text": [labels[0].replace("_", " ")], "label": [labels[0]]})
    rows = pd.concat([rows, rows[:6], rows[6:30].assign(text=rows.text[6:30] + " !"), name], ignore_index=True)
    rows.assign(thread=rows.index // 2).to_csv("data/train.csv", index=False)
    test = pd.read_csv(SAMPLES / "intents_test.csv")
    test = test[test.label.isin(labels)]
    test.to_csv("data/new.csv", index=False)
    sentences = (SAMPLES / "entities_train.conll").read_text("utf-8").split("\n\n")
    Path("data/train.conll").write_text("\n\n".join(sentences[:80]) + "\n", "utf-8")
    Path("data/new.txt").write_text("Anna flew from Oslo to Rome\nWe met at Acme today\n")
    return labels


def answer(model, new, name):
    uq_nlp("predict", "--ckpt_path", model, "--input", new, f"--output=answers/{name}.jsonl")


def make_classifier():
    data = ["--data.train_file=data/train.csv", "--data.group_column=thread", "--data.vocab_size=150"]
    uq_nlp("fit", *LSTM, *data, "--data.val_size=0.4", *SHORT, "--output=classifier")
    best = "classifier/checkpoints/best.ckpt"
    uq_nlp("test", "--ckpt_path", best, "--trainer.logger=false")
    uq_nlp("export", "--ckpt_path", best, "--output=exports/classifier")
    answer("exports/classifier", "data/new.csv", "classifier")
    uq_nlp("predict", "--ckpt_path", best, "--input=data/new.csv", "--output=answers/classifier.csv")
    uq_nlp("audit", "--ckpt_path", best, "--output=sheets/doubtful.csv")
    uq_nlp(
        "monitor",
        "--ckpt_path",
        best,
        "--input",
        SAMPLES / "intents_out_of_scope.csv",
        "--output=monitored",
        "--group_column=null",
    )
    pd.read_csv("data/new.csv").rename(columns={"label": "truth"}).to_csv("pool.csv", index=False)
    uq_nlp("suggest", "--ckpt_path", best, "--input=pool.csv", "--count=8", "--output=sheets/picks.csv")
    sheet = pd.read_csv("sheets/picks.csv")
    sheet.assign(label=sheet.truth).to_csv("data/picks.csv", index=False)


def make_tagger():
    uq_nlp("fit", *LSTM, "--data.train_file=data/train.conll", "--data.vocab_size=150", *SHORT, "--output=tagger")
    best = "tagger/checkpoints/best.ckpt"
    uq_nlp("export", "--ckpt_path", best, "--output=exports/tagger")
    answer("exports/tagger", "data/new.txt", "tagger")
    pool = ["--ckpt_path", best, "--input=data/new.txt", "--unfamiliar_rate=0"]
    for ending in ("csv", "xlsx", "jsonl"):
        uq_nlp("suggest", *pool, f"--output=sheets/words.{ending}")
    shutil.rmtree("tagger")


def make_transformers(labels):
    backbone = save_backbone("bert", str(WORKSHOP / "backbone"), width=4, vocab_size=150)
    own = ["--model.backbone", backbone, *SHORT]
    both = "--data.train_file=[data/train.csv, data/picks.csv]"
    uq_nlp("fit", "--model=FrozenTransformer", *own, both, "--output=frozen")
    uq_nlp("export", "--ckpt_path=frozen/checkpoints/best.ckpt", "--output=exports/frozen")
    answer("exports/frozen", "data/new.csv", "frozen_export")
    uq_nlp("fit", "--model=LaplaceTransformer", *own, both, "--output=laplace")
    few = ["--model.num_snapshots=3", "--model.snapshot_steps=1", "--model.rank=2"]
    uq_nlp("fit", "--model=SWAGTransformer", *own, *few, both, "--output=swag")
    uq_nlp("fit", "--model=Transformer", *own, both, "--output=transformer")
    uq_nlp("export", "--ckpt_path=transformer/checkpoints/best.ckpt", "--output=exports/int8", "--quantize")
    answer("exports/int8", "data/new.csv", "int8")
    shutil.rmtree("transformer")
    rows = ["--data.val_file=data/new.csv", "--model.conformal_alpha=0.2", "--trainer.logger=false"]
    tuned = save_classifier(backbone, "tuned", labels)
    uq_nlp("calibrate", "--model=FineTuned", "--model.backbone", tuned, *rows, "--output=fine_tuned")
    decoder = save_language_model(save_backbone("roberta", "bytes", vocab_size=270), "decoder", head_dim=4)
    uq_nlp("calibrate", "--model=LanguageModel", "--model.backbone", decoder, *rows, "--output=language_model")
    for run in ("frozen", "laplace", "swag", "fine_tuned", "language_model"):
        answer(f"{run}/checkpoints/best.ckpt", "data/new.csv", run)
    make_several_labels(backbone)
    make_job(backbone, labels)
    for folder in ("backbone", "tuned", "bytes", "decoder"):
        shutil.rmtree(folder)


def make_several_labels(backbone):
    shutil.copy(SAMPLES / "topics.csv", "data")
    uq_nlp("fit", "--data.train_file=data/topics.csv", "--model.backbone", backbone, *SHORT, "--output=multi_label")
    uq_nlp("export", "--ckpt_path=multi_label/checkpoints/best.ckpt", "--output=exports/multi_label")
    answer("exports/multi_label", "data/new.csv", "multi_label")


def make_job(backbone, labels):
    """It is stopped in its check, with a sheet out. The labels that it then ends with stand beside it."""
    table = pd.read_csv("data/train.csv")
    job = start(table, backbone, labels=labels, max_error=0.3)
    play(job, table, until="check")
    exchange_sheets(job)
    finished = LabellingJob(shutil.copytree("job", "finished"))
    play(finished, table)
    shutil.copy(finished.write_results() / "labelled.csv", "answers")
    shutil.rmtree("finished")


def make_calibrator(labels):
    answers = [json.loads(line) for line in Path("answers/classifier.jsonl").read_text().splitlines()]
    probs = [{one["label"]: one["probability"] for one in row["alternatives"]} for row in answers]
    table = pd.read_csv("data/new.csv").join(pd.DataFrame(probs)[labels])
    table[:9].to_csv("data/probabilities.csv", index=False)
    table[9:].to_csv("calibration.csv", index=False)
    asked = ["--conformal_alpha=0.2", "--max_error=0.6", "--unfamiliar_rate=0.1"]
    uq_nlp("evaluate", "--test=data/probabilities.csv", "--calibration=calibration.csv", *asked, "--output=other")
    shutil.move("other/calibrator.json", ".")
    shutil.rmtree("other")
    uq_nlp("decide", "--calibrator=calibrator.json", "--input=data/probabilities.csv", "--output=answers/decided.jsonl")


def make():
    labels = write_data()
    make_classifier()
    make_tagger()
    make_transformers(labels)
    make_calibrator(labels)
    for pattern in ("report.html", "last.ckpt", "pool.csv", "calibration.csv", ".*lock"):
        for path in Path().rglob(pattern):
            path.unlink()


if __name__ == "__main__":
    WORKSHOP.mkdir()
    with contextlib.chdir(WORKSHOP):
        make()
    shutil.copytree(WORKSHOP, Path(__file__).parent / NAME)
    shutil.rmtree(WORKSHOP)
