"""Records from JSON Lines, or from JSON as people and pandas write it."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from uq_nlp.errors import InputError, require
from uq_nlp.io.text import File, filled


def read_json(file: File) -> Any:
    """The whole file as one value."""
    return _parse("\n".join(line for _, line in file.lines(limited=False)), file, 1)


def json_records(file: File) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each record, with its place."""
    lines = filled(file.lines(limited=file.ending != ".json"))
    first = list(islice(lines, 1 + (file.ending == ".json")))
    values: Iterable[tuple[str, Any]]
    values = ((f"line {number}", _parse(line, file, number)) for number, line in chain(first, lines))
    # datasets and pandas write JSON Lines under either ending, so the content decides.
    on_lines = all(line.strip()[0] + line.strip()[-1] == "{}" for _, line in first[:1])
    if file.path and (not on_lines or (file.ending == ".json" and len(first) == 1)):
        values = _listed(read_json(file), file)
    for place, record in values:
        require(isinstance(record, dict), f"{file}, {place}: each record must be an object with named fields.")
        require(record, f"{file}, {place}: the record is empty. Fill it in, or remove it.")
        yield place, record


def _parse(text: str, file: File, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"{file}, line {line}: not valid JSON ({error.msg}). Mend or replace the file.") from error
    except (RecursionError, ValueError) as error:
        fault = "is nested too deeply" if isinstance(error, RecursionError) else "has a number of too many digits"
        raise InputError(f"{file}, line {first_line}: the JSON that begins here {fault}. Mend the file.") from error


def _listed(content: Any, file: File) -> list[tuple[str, Any]]:
    """The records of a list, of pandas' object of columns, of an object with one list of them, or a lone one."""
    if isinstance(content, dict) and content:
        values = list(content.values())
        lists = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
        if all(isinstance(column, dict) and column.keys() == values[0].keys() for column in values):
            content = [{name: column[row] for name, column in content.items()} for row in values[0]]
        else:
            wrapped = len(lists) == 1 and not content.keys() & {"text", "words", "tokens"}
            content = lists[0] if wrapped else [content]
    require(isinstance(content, list), f"{file} must hold a list of objects, or one object on each line.")
    return [(f"record {number}", record) for number, record in enumerate(content, start=1)]
