"""``demo``: a fit and a test on the sample corpus, with no download."""

import argparse
import json
from importlib.resources import files

from uq_nlp.cli import COMMANDS

SAMPLES = files("uq_nlp") / "samples"


def run(command: str, args: list[str]) -> None:
    parser = argparse.ArgumentParser(f"uq-nlp {command}", description=COMMANDS[command][1])
    parser.add_argument("--output", default="runs/demo", help="The folder for the run (default: %(default)s).")
    root = parser.parse_args(args).output

    from uq_nlp.cli import lightning

    print("The sample corpus is small, model-written and model-labelled. Its figures say nothing of quality.\n")
    fit = lightning.run(
        "fit",
        [
            "--model=LSTM",
            "--data=TextClassificationDataModule",
            f"--data.train_file={SAMPLES / 'intents_train.csv'}",
            f"--data.test_file={SAMPLES / 'intents_test.csv'}",
            f"--data.ood_files={json.dumps({'out_of_scope': str(SAMPLES / 'intents_out_of_scope.csv')})}",
            f"--trainer.default_root_dir={root}",
            "--trainer.devices=1",
        ],
    )
    assert fit.folder is not None
    lightning.run("test", [f"--ckpt_path={fit.folder / 'checkpoints' / 'best.ckpt'}", "--trainer.devices=1"])
    print("docs/measures.md defines each figure, and says whether higher or lower is better.")
