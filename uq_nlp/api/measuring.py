"""``test`` and ``validate``: measure a checkpoint."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, Trainer

from uq_nlp.api.cross_validating import stored_out_of_fold
from uq_nlp.api.restoring import CheckpointLike, has_other_validation_rows, prepare, restored, with_stored_precision
from uq_nlp.api.run_folder import Run, refuse_slurm_checkpoints, run_folder_of
from uq_nlp.api.trainers import as_list, log_to, new_trainer
from uq_nlp.callbacks import Figures, ResultFiles
from uq_nlp.checkpoints.checkpoint import Checkpoint
from uq_nlp.data import TextDataModule
from uq_nlp.errors import require
from uq_nlp.io.files import local_path
from uq_nlp.methods import Method
from uq_nlp.outputs import OUT_OF_FOLD
from uq_nlp.results import Evaluation


def test(
    ckpt_path: CheckpointLike,
    data: Any = None,
    *,
    output: str | Path | None = None,
    method: Method | None = None,
    seed: int | None = None,
    allow_import: Collection[str] = (),
    **options: Any,
) -> Run:
    """Measure a checkpoint on the test and OOD sets, and write the results, as ``uq-nlp test`` does.

    A cross-validated run without a test set is measured on its out-of-fold outputs.

    Args:
        ckpt_path: Usually a run's ``best.ckpt``.
        data: A DataModule, or a path or DataFrame of test rows. Unset: the checkpoint's.
        output: The folder for the results. Unset: the run's own.
        method: One with other arguments, to load the weights into. Unset: the checkpoint's.
        seed: That of the samples. Unset: the fit's.
        allow_import: Modules outside uq_nlp that may be imported for the checkpoint's classes.
        options: Those of Lightning's Trainer, and of sets and abstention, such as ``max_error``. The precision
            is by default float32, in which the model is served.
    """
    checkpoint = ckpt_path if isinstance(ckpt_path, Checkpoint) else Checkpoint.read(ckpt_path)
    if not checkpoint.can_resume:
        checkpoint.require_finished()
    checkpoint, method, data = restored(checkpoint, method, data, seed, allow_import, options)
    require(
        not has_other_validation_rows(checkpoint, data),
        "test takes no other validation data, since the checkpoint is calibrated already.\n"
        f"To calibrate on it first: uq-nlp calibrate --ckpt_path {checkpoint.path}, with the same data options.",
    )
    folder = local_path(output or run_folder_of(checkpoint.path))
    prepare(method, data, "test")
    if "test" not in data.splits:
        require(data.folds, "There is no test set. Give --data.test_file.")
        method.out_of_fold = stored_out_of_fold(run_folder_of(checkpoint.path), method, data.folds)
    trainer = test_in(folder, method, data, with_stored_precision(checkpoint, options))
    return Run(folder, checkpoint.path, method, data, trainer)


def test_in(folder: Path, method: Method, data: TextDataModule, options: dict[str, Any], page: bool = True) -> Trainer:
    """Test a method that has its weights."""
    files = ResultFiles(folder, page)
    figures = Figures()
    writes = not options.get("fast_dev_run")
    trainer = evaluating_trainer(options, [files, figures] if writes else [])
    prepare(method, data, "test")
    if writes:  # Before the Trainer checks, since by then it has begun an event file.
        files.check(trainer, method, [data.encoded(split) for split in data.test_splits])
        log_to(folder, trainer, options)
    if data.test_splits:
        trainer.test(method, datamodule=data, verbose=False)
        return trainer
    # With no batch to run, Lightning would call no hook.
    assert method.out_of_fold is not None
    tables = {OUT_OF_FOLD: method.out_of_fold}
    method.evaluation = Evaluation(tables, method.settings, method.headline_score, method.calibrator)
    if writes:
        for callback in (files, figures):
            callback.on_test_end(trainer, method)
        for logger in trainer.loggers:
            logger.log_metrics(method.evaluation.scalars, 0)
            logger.finalize("success")
    return trainer


def validate(
    ckpt_path: CheckpointLike,
    data: Any = None,
    *,
    method: Method | None = None,
    seed: int | None = None,
    allow_import: Collection[str] = (),
    **options: Any,
) -> Run:
    """`test`, on the selection rows and the OOD validation set. It writes nothing."""
    checkpoint, method, data = restored(ckpt_path, method, data, seed, allow_import, options, "val")
    trainer = evaluating_trainer(with_stored_precision(checkpoint, options), [])
    prepare(method, data, "validate")
    trainer.validate(method, datamodule=data, verbose=False)
    return Run(run_folder_of(checkpoint.path), checkpoint.path, method, data, trainer)


def evaluating_trainer(options: dict[str, Any], callbacks: list[Callback]) -> Trainer:
    trainer = new_trainer(options | {"enable_autolog_hparams": False}, [*callbacks, *as_list(options.get("callbacks"))])
    refuse_slurm_checkpoints(Path(trainer.default_root_dir))
    return trainer
