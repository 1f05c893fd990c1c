"""The entry that this package adds to a Lightning checkpoint."""

import json
import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from uq_nlp.checkpoints.migration import migrated_entry
from uq_nlp.errors import InputError, quoted, require

KEY = "uq_nlp"
FORMAT_VERSION = 4


@dataclass(frozen=True)
class Checkpoint:
    """A checkpoint's file, opened without running any code in it.

    Attributes:
        path: Where it is.
        content: All that Lightning saved.
        entry: This package's part, in the present format.
        can_resume: Whether it has the optimiser's state, as ``last.ckpt`` has.
    """

    path: Path
    content: dict[str, Any]
    entry: dict[str, Any]
    can_resume: bool

    @classmethod
    def read(cls, name: str | Path) -> "Checkpoint":
        path = Path(name).expanduser()
        advice = "Give the checkpoints/best.ckpt or last.ckpt of a run."
        require(path.exists(), f"The checkpoint {path} does not exist. {advice}")
        require(not path.is_dir(), f"{path} is a folder. {advice}")
        check_intact(path)
        try:
            content = torch.load(path, map_location="cpu", weights_only=True)
        except Exception as error:  # What torch raises depends on where the file goes wrong.
            raise InputError(f"{path} is damaged, or is no checkpoint of uq_nlp. {advice}") from error
        return cls.of(content, path)

    @classmethod
    def of(cls, content: dict[str, Any], path: Path = Path("best.ckpt")) -> "Checkpoint":
        """From what is in memory."""
        return cls(path, content, own_entry(content), "optimizer_states" in content)

    @property
    def config(self) -> dict[str, Any]:
        return self.entry["config"]

    @property
    def data_options(self) -> dict[str, Any]:
        return self.config.get("data", {}).get("init_args", {})

    def require_resumable(self) -> None:
        require(self.can_resume, "This checkpoint has no optimiser state. Resume from last.ckpt.")

    def require_finished(self) -> None:
        """Refuse weights that the end of a fit has not calibrated, and say how to get some that it has."""
        last = self.path.with_name("last.ckpt")
        resume = f"finish it by uq-nlp fit --ckpt_path {last}, or " if last.exists() else ""
        rows = " with --data.val_file" if self.data_options.get("folds") else ""
        require(
            self.entry["calibrator"],
            f"{self.path} is not calibrated. Use the best.ckpt of a fit that ran to its end.\n"
            f"If it was stopped, {resume}take these weights as they are by uq-nlp calibrate{rows}.",
        )


def check_intact(path: Path) -> None:
    """A checkpoint is a zip archive, whose checksums torch never looks at."""
    try:
        with zipfile.ZipFile(path) as archive:
            damaged = archive.testzip()
    except PermissionError:
        raise
    except Exception as error:  # What zipfile raises depends on where the file goes wrong.
        raise InputError(f"{path} is damaged, or is no checkpoint of uq_nlp. Get it again.") from error
    require(damaged is None, f"{path} is damaged: a checksum in it fails. Get it again.")


def own_entry(checkpoint: Any) -> dict[str, Any]:
    """This package's part of a checkpoint, in the present format."""
    require(isinstance(checkpoint, dict) and KEY in checkpoint, "The checkpoint was not written by a uq_nlp method.")
    version = checkpoint[KEY]["format_version"]
    require(
        version <= FORMAT_VERSION,
        f"The checkpoint has format {version}, and this uq_nlp reads up to {FORMAT_VERSION}. Upgrade uq_nlp.",
    )
    return migrated_entry(checkpoint[KEY])


def check_fits(checkpoint: dict[str, Any], module: Any) -> None:
    """Refuse a checkpoint whose weights, or whose arguments that were fixed at fit, are not this LightningModule's."""
    stored = checkpoint["state_dict"]
    misfits = [
        name for name, weight in module.named_parameters() if name not in stored or stored[name].shape != weight.shape
    ]
    misfits += [name for name in stored.keys() - module.state_dict().keys() if name.startswith("network.")]
    require(
        not misfits,
        f"The checkpoint's weights do not fit this {type(module).__name__}: see {quoted(sorted(misfits), 1)}.\n"
        "Keep the model's class and sizes as they were at fit.",
    )
    # Not Lightning's own record of the arguments, which load_from_checkpoint overwrites with the new ones.
    for name, then in own_entry(checkpoint).get("fixed_at_fit", {}).items():
        now = module.hparams.get(name)
        require(now == then, f"The checkpoint was fitted with {name} {then!r}. To make it {now!r}, fit anew.")


def fit_buffers_to(stored: Mapping[str, Any], module: torch.nn.Module) -> None:
    """Give a module's buffers the shapes of a state dict's, since those of statistics can depend on the data.

    A buffer that is None, or that a method registers only once it has fitted it, is made.
    """
    modules = dict(module.named_modules())
    present = module.state_dict()
    weights = {name for name, _ in module.named_parameters(remove_duplicate=False)}
    for key, values in stored.items():
        path, _, name = key.rpartition(".")
        if key in weights or path not in modules or not isinstance(values, torch.Tensor):
            continue
        is_new = key not in present and (not path or getattr(modules[path], name, False) is None)
        if is_new or (key in present and present[key].shape != values.shape):
            modules[path].register_buffer(name, torch.empty_like(values))


def class_config(module: Any, parsed: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """What a config file would say to make this LightningModule or LightningDataModule again.

    Given the config that it was ``parsed`` from, that one, with what it has settled, such as absolute paths.
    """
    if parsed is None:
        return {"class_path": class_path(type(module)), "init_args": dict(module.hparams)}
    arguments = dict(parsed.get("init_args", {}))
    arguments |= {
        name: value
        for name, value in module.hparams.items()
        if name in arguments and isinstance(value, str | dict | list)
    }
    if "folds" in arguments:
        arguments["folds"] = module.hparams.get("folds")
    return {**parsed, "class_path": class_path(type(module)), "init_args": arguments}


def class_path(cls: type) -> str:
    """A class's import path. Ours go by their public one, which outlasts any moving of files."""
    module = ".".join(cls.__module__.split(".")[:2]) if cls.__module__.startswith("uq_nlp.") else cls.__module__
    return f"{module}.{cls.__qualname__}"


def plain_values(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """As JSON has them. Any other value becomes text that is the same in every process."""

    def described(value: Any) -> Any:
        if isinstance(value, set | frozenset):
            return sorted(map(str, value))
        return re.sub(" at 0x[0-9a-fA-F]+", "", str(value))

    return json.loads(json.dumps(dict(arguments), default=described))
