"""The files that a test leaves."""

import hashlib
import inspect
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from uq_nlp.checkpoints.checkpoint import class_path
from uq_nlp.data.batching import splits_of
from uq_nlp.data.encoding import EncodedSplit
from uq_nlp.errors import require
from uq_nlp.io.files import local_path
from uq_nlp.io.rows import digest
from uq_nlp.methods import Method
from uq_nlp.methods.explaining import explained
from uq_nlp.methods.few_labels import FewLabelTransformer
from uq_nlp.outputs import OUT_OF_FOLD, Outputs
from uq_nlp.report.run_page import refuse_other_page, write_evaluation_page
from uq_nlp.results.storage import conflict, write_results

WORDS_SHOWN = 3


class ResultFiles(Callback):
    """Writes ``metrics.json``, ``predictions/`` and ``report.html``, but not over results of other data or settings.

    Args:
        folder: Where to write. Unset: the logger's folder.
        page: Whether to write ``report.html``.
    """

    def __init__(self, folder: str | Path | None = None, page: bool = True) -> None:
        self.folder = folder
        self.page = page
        self._settings: dict[str, Any] = {}

    def on_test_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Method)
        self.check(trainer, pl_module, splits_of(trainer.test_dataloaders))

    def check(self, trainer: Trainer, method: Method, splits: Sequence[EncodedSplit]) -> None:
        """Refuse a test on these splits if its results would replace others."""
        self._folder = local_path(self.folder or trainer.log_dir or trainer.default_root_dir)
        self._settings = _settings(trainer, method, splits)
        self._test = next((split for split in splits if split.name == "test"), None)
        reason = conflict(self._folder, self._settings, _defaults(method)) if trainer.is_global_zero else None
        reason = trainer.strategy.broadcast(reason)
        require(reason is None, f"{reason}\nGive --output a new folder, so that both are kept.")
        if self.page:
            refuse_other_page(self._folder)

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Method)
        if trainer.is_global_zero and pl_module.evaluation:
            write_results(self._folder, pl_module.evaluation, self._settings)
            if self.page:
                explain = partial(self._evidence, pl_module) if isinstance(pl_module, FewLabelTransformer) else None
                write_evaluation_page(self._folder, pl_module.evaluation, self._settings, explain)

    def _evidence(self, method: Method, outputs: Outputs, items: list[int]) -> dict[int, list[str]]:
        """Out-of-fold outputs hold a pair's texts as one, and are explained as one."""
        assert method.schema is not None
        if method.schema.task.readout("mean") != "mean":
            return {}
        max_length = min(method.schema.tokenizer.max_length, method.longest_row or sys.maxsize)
        sentences: list[Sequence[str]] = [[outputs.text[item]] for item in items]
        if outputs.fold is None and self._test is not None:
            sentences = [self._test.segments[outputs.sentence[item]] for item in items]
            max_length = self._test.max_length
        words = explained(method.eval(), sentences, max_length)
        task = outputs.task
        predicted = outputs.predicted
        evidence = {}
        for item, own in zip(items, words, strict=False):
            found = task.evidence(own, task.cell_of(predicted[item]), outputs.labels, outputs.probs[item])
            found.sort(key=lambda word: -word["weight"])
            evidence[item] = [word["text"] for word in found[:WORDS_SHOWN]]
        return evidence


def _settings(trainer: Trainer, method: Method, splits: Sequence[EncodedSplit]) -> dict[str, Any]:
    """All that a test's figures depend on, as flat, plain values."""
    seed = os.environ.get("PL_GLOBAL_SEED")
    chosen = asdict(method.settings) | asdict(method.conformal_options)
    settings = {
        **chosen,
        "headline_score": method.headline_score,
        "error_score": method.error_score,
        "ood_score": _ood_score(method),
        "precision": trainer.precision,
        "seed": seed and int(seed),
        "max_length": splits[0].max_length if splits else None,
        "weights": _fingerprint(method.state_dict()),
        "model": class_path(type(method)),
        **{f"model/{name}": value for name, value in method.hparams.items() if name not in chosen},
        **{f"data/{split.name}": digest(split.sentences) for split in splits},
    }
    if method.out_of_fold and all(split.name != "test" for split in splits):
        settings[f"data/{OUT_OF_FOLD}"] = _fingerprint({"probs": torch.from_numpy(method.out_of_fold.probs)})
    if repr(trainer.limit_test_batches) != "1.0":  # The whole number 1 is one batch, and 1.0 is all.
        settings["limit_test_batches"] = trainer.limit_test_batches
    return _plain(settings)


def _defaults(method: Method) -> dict[str, Any]:
    """Those of the method's arguments, under the names that `_settings` may give them."""
    constructors = [vars(cls)["__init__"] for cls in reversed(type(method).__mro__) if "__init__" in vars(cls)]
    parameters = (one for init in constructors for one in inspect.signature(init).parameters.values())
    defaults = {one.name: one.default for one in parameters if one.default is not one.empty}
    defaults |= {"error_score": method.error_score, "ood_score": _ood_score(method)}
    return _plain(defaults | {f"model/{name}": value for name, value in defaults.items()})


def _ood_score(method: Method) -> str:
    return method.calibrator.ood_score if method.calibrator else method.ood_score


def _plain(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value if isinstance(value, str | int | float | None) else str(value) for name, value in settings.items()
    }


def _fingerprint(state: Mapping[str, Any]) -> str:
    hashed = hashlib.sha256()
    for value in state.values():
        if isinstance(value, torch.Tensor):
            hashed.update(value.cpu().flatten().contiguous().view(torch.uint8).numpy().data)
    return hashed.hexdigest()[:16]
