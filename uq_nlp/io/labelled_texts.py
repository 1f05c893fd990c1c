"""Labelled texts that are no table: fastText's lines, Rasa's examples, and a folder for each class."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from uq_nlp.errors import InputError, first_line, require
from uq_nlp.io.text import File, filled

Records = Iterator[tuple[str, dict[str, Any]]]
FASTTEXT_PREFIX = "__label__"
FASTTEXT_LABEL = re.compile(rf"(?<!\S){FASTTEXT_PREFIX}(\S+)")
RASA_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()]+\)|\{[^{}]+\}|\[\{.*?\}\])")


def is_fasttext(file: File) -> bool:
    """Whether its first line begins with a label. A pipe is not looked at, since it can be read only once."""
    if file.path is None or not file.path.is_file() or file.ending in (".xlsx", ".parquet", ".json"):
        return False
    return any(line.startswith(FASTTEXT_PREFIX) for _, line in islice(filled(file.lines()), 1))


def fasttext_records(file: File) -> Records:
    for number, line in filled(file.lines()):
        labels = list(dict.fromkeys(FASTTEXT_LABEL.findall(line)))
        yield f"line {number}", {"text": FASTTEXT_LABEL.sub("", line).strip(), "label": labels}


def rasa_records(file: File) -> Records:
    """The intents' examples, without the marks of their entities."""
    import yaml  # An environment for serving does without it.

    try:  # Every value stays text, as the intent "yes" must.
        content = yaml.load("\n".join(line for _, line in file.lines()), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{file} is not valid YAML: {first_line(error)}. Mend the file.") from error
    entries = content.get("nlu") if isinstance(content, dict) else None
    require(
        isinstance(entries, list),
        f"{file} has no list under 'nlu'. Of YAML, only Rasa's training data is read. Save other rows as CSV.",
    )
    for entry in entries or []:
        if not isinstance(entry, dict) or not isinstance(intent := entry.get("intent"), str):
            continue  # Synonyms, patterns and lookup tables.
        examples = entry.get("examples", "")
        if isinstance(examples, str):
            examples = [{"text": line.strip().removeprefix("-")} for line in examples.splitlines() if line.strip()]
        for number, example in enumerate(examples, start=1):
            place = f"example {number} of {intent!r}"
            text = example.get("text") if isinstance(example, dict) else example
            require(isinstance(text, str), f"{file}, {place}: it has no text. Mend the file.")
            yield place, {"text": RASA_ENTITY.sub(r"\1", str(text)).strip(), "label": intent}


def class_folders(folder: Path, encoding: str) -> dict[str, list[str]]:
    """The columns ``text``, ``label`` and ``id`` of a folder that has a folder of text files for each class."""
    layout = "A folder must hold a folder for each class, and each of those a text file for each row."
    columns: dict[str, list[str]] = {"text": [], "label": [], "id": []}
    for of_class in filter(Path.is_dir, _visible(folder)):
        for path in _visible(of_class):
            require(path.is_file(), f"{path} is no file. {layout}")
            file = File.at(path, encoding)
            require(file.ending not in (".csv", ".tsv", ".json", ".jsonl"), f"{path} is a table. {layout}")
            columns["text"].append("\n".join(line for _, line in file.lines()))
            columns["label"].append(of_class.name)
            columns["id"].append(f"{of_class.name}/{path.name}")
    require(columns["text"], f"{folder} is a folder, and holds no texts by class. {layout} Or give the path of a file.")
    return columns


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith(".") and path.name != "Thumbs.db")
