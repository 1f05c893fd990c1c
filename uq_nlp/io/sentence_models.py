"""What a sentence-transformers model adds to its encoder: a prompt, a pooling, and dense layers."""

import json
import re
import warnings
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from uq_nlp.errors import InputError, first_line, require

OLD_POOLING_KEYS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
"""Each pooling, in the order in which several are joined, and its flag in the configs that name none."""
PREFIXES = {
    r"(^|[-_])e5-(small|base|large)(?!.*instruct)": "query: ",
    r"nomic-embed-text|modernbert-embed": "classification: ",
}
"""By the model's name. These families were trained with a prefix that their files do not hold."""


@dataclass(frozen=True)
class SentenceModules:
    """The modules after the encoder. The defaults are those of a model that has none.

    Attributes:
        poolings: How the tokens' states become one vector. Those of several are joined.
        pools_prompt: Whether the prompt's tokens have a part in that.
        layers: The folder and the config of each dense layer. One without a config scales to length 1.
    """

    poolings: list[str] = field(default_factory=lambda: ["mean"])
    pools_prompt: bool = True
    layers: list[tuple[str, dict[str, Any] | None]] = field(default_factory=list)

    @classmethod
    def of(cls, backbone: str) -> "SentenceModules":
        pooling: dict[str, Any] = {"pooling_mode": "mean"}
        layers: list[tuple[str, dict[str, Any] | None]] = []
        for module in _read(backbone, "modules.json") or []:
            kind = module["type"].rpartition(".")[2]
            folder = module["path"]
            config = _read(backbone, f"{folder}/config.json") if kind in ("Pooling", "Dense") else None
            require(
                kind in ("Transformer", "Normalize") or config,
                f"Cannot use the module {kind!r} of {backbone!r}. Choose another backbone.",
            )
            if kind == "Pooling":
                pooling = config or pooling
            elif kind != "Transformer":
                layers.append((folder, config))
        # At length 1, the features would be too small for the head's learning rate.
        layers = layers[:-1] if layers and layers[-1][1] is None else layers
        named = pooling.get("pooling_mode") or [name for name, key in OLD_POOLING_KEYS.items() if pooling.get(key)]
        poolings = [named] if isinstance(named, str) else named
        require(
            poolings and set(poolings) <= OLD_POOLING_KEYS.keys(),
            f"Cannot use the pooling {poolings} of {backbone!r}. Choose another backbone.",
        )
        return cls(poolings, pooling.get("include_prompt", True), layers)


@dataclass(frozen=True)
class TextSettings:
    """How a model's makers give it a text to classify.

    Attributes:
        prompt: What goes before the text.
        max_length: The most tokens in a row, if they name a limit.
        lowercases: Whether the text is put in lower case before the tokenizer reads it.
    """

    prompt: str
    max_length: int | None
    lowercases: bool

    @classmethod
    def of(cls, backbone: str) -> "TextSettings":
        config = _read(backbone, "sentence_bert_config.json") or {}
        return cls(_prompt(backbone), config.get("max_seq_length"), bool(config.get("do_lower_case")))


def _prompt(backbone: str) -> str:
    """The model's default prompt, its prompt for classification, or the prefix that its family's cards ask for."""
    config = _read(backbone, "config_sentence_transformers.json") or {}
    prompts = config.get("prompts") or {}
    named = (prompts.get(name) for name in (config.get("default_prompt_name"), "classification", "Classification"))
    of_family = (prefix for pattern, prefix in PREFIXES.items() if re.search(pattern, Path(backbone).name.lower()))
    return next(filter(None, chain(named, of_family)), "")


def model_file(backbone: str, name: str) -> Path | None:
    """A file of a folder or of a model on the Hub. None if it has no such file."""
    if Path(backbone).is_dir():
        return path if (path := Path(backbone, name)).is_file() else None
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        return Path(hf_hub_download(backbone, name))
    except errors.LocalEntryNotFoundError as error:
        # A mirror says by a bare status that it lacks a file.
        is_lacking = getattr(getattr(error.__cause__, "response", None), "status_code", None) in (403, 404)
        if not is_lacking and try_to_load_from_cache(backbone, name) is None:
            warnings.warn(
                f"Without the Hub, {backbone!r} is taken to have no pooling or prompt of its own. "
                "Run once with the network to be sure.",
                stacklevel=1,
            )
    except errors.EntryNotFoundError:
        pass
    except OSError as error:
        raise InputError.cannot_load("backbone", backbone, first_line(error)) from error
    return None


def _read(backbone: str, name: str) -> Any:
    path = model_file(backbone, name)
    try:
        return path and json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError.cannot_load("backbone", backbone, f"its {name} is not valid JSON") from error
