"""What the commands print."""

import logging
import math
import sys
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pooch
from pytorch_lightning import Trainer
from pytorch_lightning.utilities.warnings import PossibleUserWarning
from transformers.utils import logging as transformers_logging

from uq_nlp.calibration import Calibrator, Decisions
from uq_nlp.calibration.cross_validation import cross_fitted
from uq_nlp.calibration.summary import promises
from uq_nlp.data import TextDataModule
from uq_nlp.io.rows import Origin
from uq_nlp.methods import Method
from uq_nlp.methods.base import TASK_SCORE
from uq_nlp.outputs import LENGTH, OUT_OF_FOLD, Outputs
from uq_nlp.report.printing import command, print_table
from uq_nlp.results import Evaluation
from uq_nlp.results.directions import BY_SCORE
from uq_nlp.results.measures import CLASS, INTERVAL, task_score
from uq_nlp.results.rates import class_rates, commonest_class, task_rates

NOT_A_ROW = (*BY_SCORE, CLASS, INTERVAL, "mean")
"""Measures by score have tables of their own. The means would take those past 80 columns, and are not printed."""
SHOWN_IF_ANY = ("num_unknown_labels", "num_truncated")
CLASSES_SHOWN = 12
NO_SELF_TRAINING = "It gave the unlabelled rows no labels of its own, since nothing showed that this would help."


def quieten_libraries() -> None:
    """Hide the libraries' tips, and their warnings about one another, so that those about the data stand out."""
    transformers_logging.set_verbosity_error()
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    pooch.get_logger().setLevel(logging.WARNING)
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", category=DeprecationWarning)
    warnings.filterwarnings("ignore", category=FutureWarning)
    warnings.filterwarnings("ignore", "Checkpoint directory .* exists and is not empty")


def print_plan(trainer: Trainer, method: Method, datamodule: TextDataModule) -> None:
    """The size of every split, and what is about to train on what."""
    sizes = {
        name: datamodule.task.sizes(split["segments"][:])
        for name, split in datamodule.splits.items()
        if not (datamodule.folds and name == "calibration")
    }
    print_table(["split", *sizes["train"]], [[name, *counts.values()] for name, counts in sizes.items()])
    length = f"{trainer.max_steps} steps" if trainer.max_epochs in (None, -1) else f"{trainer.max_epochs} epochs"
    trained = sum(weight.numel() for weight in method.parameters() if weight.requires_grad)
    fitted = f"{type(method).__name__} to {len(datamodule.labels)} labels"
    fitted = f"{trained:,} weights of {fitted} for {length}" if method.takes_steps else fitted
    print(f"Fitting {fitted}, on {trainer.world_size} x {trainer.strategy.root_device.type} in {trainer.precision}.")
    if datamodule.findings:
        print(datamodule.findings)
    origins = Counter(datamodule.splits["train"]["origin"][:])
    for origin, kind in (
        (Origin.PICKED, "were picked by a model, or may have taught one"),
        (Origin.CHEAP, "are cheap, or a label's name"),
    ):
        if origins[origin] and not datamodule.fold:
            print(f"{origins[origin]:,} of the training rows {kind}. They never calibrate or test.")
    if datamodule.folds:
        again = "" if method.fits_own_folds else ", each of which is one more fit"
        watched = " The validation rows are only watched." if "val" in datamodule.splits else ""
        print(f"The training rows also calibrate it, by cross-validation in {datamodule.folds} folds{again}.{watched}")
    sys.stdout.flush()


def print_held_out(method: Method) -> None:
    """How a fitted method did on rows that it had not seen, by thresholds that had not seen them either."""
    if (weight := method.findings.get("cheap_weight")) is not None:
        print(f"People's held-out labels give a cheap row the weight {weight:g}, where theirs have 1.")
    if (has_learnt := method.findings.get("self_trained")) is not None:
        print("It has also learnt from the unlabelled rows." if has_learnt else NO_SELF_TRAINING)
    calibrator = method.calibrator
    if calibrator and method.out_of_fold:
        title = "Out-of-fold"
        outputs = method.out_of_fold
        decisions = cross_fitted(calibrator, method.out_of_fold)
    elif calibrator and method.selection:
        title = "Validation"
        outputs = method.selection
        decisions = calibrator.decide(method.selection)
    else:
        return
    outputs = decisions.unscaled(outputs)
    print_classes(outputs, decisions, title.lower())
    name, score = task_score(outputs)
    print(f"{title} {name}: {score:.4f}")
    served = task_score(decisions.scaled)[1]
    if f"{served:.2f}" != f"{score:.2f}":
        print(f"After calibration and any min_recall, as in the table, it is {served:.4f}.")
    if share := task_rates(outputs).get("commonest_share"):
        print(f"The commonest class, {commonest_class(outputs)!r}, has the share {share.value:.4f}.")


def print_classes(outputs: Outputs, decisions: Decisions | None, split: str) -> None:
    """The true classes, from the lowest recall up."""
    classes = [one for one in class_rates(decisions.scaled if decisions else outputs, decisions) if one.recall.count]
    rows = [
        [one.label, one.recall.count, one.recall.value, one.coverage.value, one.answered_wrongly.value]
        for one in classes[:CLASSES_SHOWN]
    ]
    if rows:
        print_table([f"{split}: class", "true", "recall", "coverage", "answered_wrongly"], rows)
    if len(classes) > CLASSES_SHOWN:
        print(f"The other {len(classes) - CLASSES_SHOWN:,} have no lower recall. A test's metrics.json has them all.")


def print_calibrator(calibrator: Calibrator) -> None:
    """What was fitted after training."""
    scaling = calibrator.scaling
    bias = "" if scaling.bias is None else ", and a bias" + " for each label" * (len(scaling.bias) > 1)
    print(f"Temperature {scaling.temperature:.3f}{bias}. {promises(calibrator)}")


def print_checkpoint(path: Path, trainer: Trainer, test_flags: Sequence[str]) -> None:
    """Where the fitted model is, and what to do with it."""
    if (score := getattr(trainer.checkpoint_callback, "best_model_score", None)) is not None:
        monitor = getattr(trainer.checkpoint_callback, "monitor", None)
        print(f"Best validation score: {score:.4f}" + ("" if monitor == TASK_SCORE else f" ({monitor})"))
    print(f"Best checkpoint: {path}\nNext: {command('uq-nlp', 'test', '--ckpt_path', str(path), *test_flags)}")


def print_evaluation(evaluation: Evaluation) -> None:
    """A table of each split's measures, then for each split a table of its scores."""
    metrics = evaluation.metrics
    splits = list(evaluation.tables)
    keys = (key.split("/", 1) for key in metrics)
    measures = dict.fromkeys(key for split, key in keys if split in splits and key.split("/")[0] not in NOT_A_ROW)
    rows = [[measure, *(metrics.get(f"{split}/{measure}", "") for split in splits)] for measure in measures]
    print_table(["measure", *splits], [row for row in rows if row[0] not in SHOWN_IF_ANY or any(row[1:])])
    for split in splits:
        shown = [measure for measure in BY_SCORE if f"{split}/{measure}/entropy" in metrics]
        rows = [
            [name, *(metrics.get(f"{split}/{measure}/{name}", "") for measure in shown)]
            for name in evaluation.score_names
            if name != LENGTH or "auroc" in shown
        ]
        print_table([f"{split}: score", *shown], rows)
    if tested := evaluation.tested:
        print_classes(evaluation.tables[tested], evaluation.decisions.get(tested), tested)
    for split, table in evaluation.tables.items():
        if table.num_truncated:
            print(f"In {split}, {table.num_truncated:,} items are longer than the model reads, and were cut.")
    if OUT_OF_FOLD in splits:
        print(
            f"There is no test set. {OUT_OF_FOLD} is the training rows, each predicted and calibrated by the other "
            "folds. The served model has learned from more rows, and usually does a little better."
        )
    if evaluation.calibrator:
        print_calibrator(evaluation.calibrator)
    if (metrics.get("test/calibrated/nll") or 0) > 1.1 * (metrics.get("test/nll") or math.inf):
        print("Scaling made the test NLL worse. Give uq-nlp calibrate more rows, of the same kind as the test's.")
