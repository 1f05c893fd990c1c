"""A checkpoint may come from anyone. Its config chooses neither what is imported nor where files are written."""

import pkgutil
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import yaml

from uq_nlp.errors import InputError, first_line, quoted, require

Base = TypeVar("Base")
OWN_PACKAGES = ("uq_nlp", "pytorch_lightning", "lightning_fabric")
IMPORT_PATH = re.compile(r"[^\W\d]\w*(\.\w+)+")
PLACES = ("default_root_dir", "dirpath", "save_dir")
"""The arguments of Lightning's classes that say where to write."""


def outside_modules(config: Mapping[str, Any]) -> list[str]:
    """The modules outside uq_nlp and Lightning that a config would have imported."""
    paths = [
        *_import_paths([config.get("model"), config.get("data")], False),
        *_import_paths(config.get("trainer"), True),
    ]
    modules = dict.fromkeys(path.rpartition(".")[0] for path in paths)
    return [module for module in modules if module and not _is_within(module, OWN_PACKAGES)]


def require_allowed(config: Mapping[str, Any], allowed: Collection[str], how: str) -> None:
    """Refuse a config that names other modules. ``how`` says how to allow them, with ``{}`` for their names."""
    if modules := [module for module in outside_modules(config) if not _is_within(module, allowed)]:
        raise InputError(
            f"The checkpoint names code in {quoted(modules)}, which importing would run.\n"
            f"If you trust that code, give {how.format(' '.join(modules))}."
        )


def allowed_class(name: str, base: type[Base], allowed: Collection[str]) -> type[Base]:
    """The subclass that a checkpoint names, if its module is ours, is ``allowed``, or has been imported already."""
    require(IMPORT_PATH.fullmatch(name), f"{name!r} is no {base.__name__} of uq_nlp.")
    if name.rpartition(".")[0] not in sys.modules:
        how = "--allow_import {0}, or in Python allow_import=['{0}']"
        require_allowed({"model": {"class_path": name}}, [allowed] if isinstance(allowed, str) else allowed, how)
    try:
        cls = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import the class {name}: {first_line(error)}. Put it on the path.") from error
    require(isinstance(cls, type) and issubclass(cls, base), f"{name} is no {base.__name__} of uq_nlp.")
    return cls


def stored_config(config: Mapping[str, Any], with_trainer: bool) -> dict[str, Any]:
    """The part of a checkpoint's config that a command takes over."""
    kept = {key: _class_spec(config[key]) for key in ("model", "data") if key in config}
    if "seed_everything" in config:
        kept["seed_everything"] = config["seed_everything"]
    trainer = dict(config.get("trainer", {}))
    if not isinstance(trainer.get("logger"), bool):  # A logger is a place to write, or to send to.
        trainer.pop("logger", None)
    kept["trainer"] = _without_places(trainer if with_trainer else {})
    return kept


def _class_spec(spec: Any) -> dict[str, Any]:
    _require_plain(isinstance(spec, Mapping) and isinstance(spec.get("class_path"), str))
    arguments = {key: dict(spec[key]) for key in ("init_args", "dict_kwargs") if spec.get(key)}
    for own in arguments.values():
        _require_plain(all(str(name).isidentifier() for name in own))
        # dataset may be a class, and so jsonargparse would read a file of that name as a config.
        _require_plain(not Path(str(own.get("dataset") or ".")).is_file())
        # Downloads go there, so it serves only if it already holds the corpora.
        if (folder := own.get("data_dir")) and not any(Path(folder).glob("*/*")):
            del own["data_dir"]
    return {"class_path": spec["class_path"], **arguments}


def _without_places(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_places(entry) for entry in value]
    if not isinstance(value, Mapping):
        # In place of a class, jsonargparse also takes YAML, or a file of it.
        _require_plain(not isinstance(value, str) or not (isinstance(_as_yaml(value), dict) or Path(value).is_file()))
        return value
    _require_plain(all(str(name).isidentifier() for name in value))
    kept = {name: _without_places(entry) for name, entry in value.items() if name not in (*PLACES, "filename")}
    if isinstance(name := value.get("filename"), str) and not re.search(r"^[/\\~]|^.:|\.\.", name):
        kept["filename"] = name
    return kept


def _import_paths(value: Any, any_text: bool) -> Iterator[str]:
    """Each ``class_path``, and with ``any_text`` each text that could name a class or a function."""
    if isinstance(value, str):
        if any_text and IMPORT_PATH.fullmatch(value.strip()):
            yield value.strip()
        elif isinstance(parsed := _as_yaml(value), dict | list):
            yield from _import_paths(parsed, any_text)
    elif isinstance(value, list):
        for entry in value:
            yield from _import_paths(entry, any_text)
    elif isinstance(value, Mapping):
        for name, entry in value.items():
            if name not in (*PLACES, "filename", "monitor"):
                yield from _import_paths(entry, any_text or name == "class_path")


def _as_yaml(text: str) -> Any:
    with suppress(yaml.YAMLError):
        return yaml.safe_load(text)


def _is_within(module: str, packages: Collection[str]) -> bool:
    return any(module == package or module.startswith(f"{package}.") for package in packages)


def _require_plain(condition: bool) -> None:
    require(condition, "The checkpoint's config is not as uq_nlp writes it. Get the checkpoint again.")
