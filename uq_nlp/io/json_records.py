"""Records from JSON Lines, or from JSON as people and pandas write it."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from uq_nlp.errors import InputError, quoted, require
from uq_nlp.io.columns import column_key
from uq_nlp.io.text import File, filled

WHAT_IS_READ = (
    """Give a list of objects such as {"text": "...", "label": "..."}, or one on each line, in a file for each split."""
)


def read_json(file: File) -> Any:
    """The whole file as one value."""
    return _parse("\n".join(line for _, line in file.lines(limited=False)), file, 1)


def json_records(file: File, names: Sequence[str] = ()) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each record, with its place. The text column's ``names`` tell an object of rows from one of columns."""
    lines = filled(file.lines(limited=file.ending != ".json"))
    first = list(islice(lines, 1 + (file.ending == ".json")))
    values: Iterable[tuple[str, Any]]
    values = ((f"line {number}", _parse(line, file, number)) for number, line in chain(first, lines))
    # datasets and pandas write JSON Lines under either ending, so the content decides.
    on_lines = all(line.strip()[0] + line.strip()[-1] == "{}" for _, line in first[:1])
    if file.path and (not on_lines or (file.ending == ".json" and len(first) == 1)):
        values = _listed(read_json(file), file, names)
    for place, record in values:
        require(isinstance(record, dict), f"{file}, {place}: it is no object with named fields. {WHAT_IS_READ}")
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


def _listed(content: Any, file: File, names: Sequence[str]) -> list[tuple[str, Any]]:
    """The records of a list, of an object of rows or of columns, of an object with one list of them, or a lone one."""
    if isinstance(content, dict) and content:
        content = _of_object(content, file, {column_key(name) for name in names})
    require(isinstance(content, list), f"{file} holds no list. {WHAT_IS_READ}")
    return [(f"record {number}", record) for number, record in enumerate(content, start=1)]


def _of_object(content: dict[str, Any], file: File, names: set[str]) -> list[Any]:
    values = list(content.values())
    is_named = not names.isdisjoint(map(column_key, content))
    if all(isinstance(value, dict) for value in values):
        if not is_named and not names.isdisjoint(map(column_key, values[0])):
            return [{"id": key, **row} for key, row in content.items()]
        if all(column.keys() == values[0].keys() for column in values):
            return [{name: column[row] for name, column in content.items()} for row in values[0]]
    if is_named or content.keys() & {"text", "words", "tokens"} or {"data", "annotations"} <= content.keys():
        return [content]
    lists = {name: value for name, value in content.items() if isinstance(value, list) and value}
    of_objects = [value for value in lists.values() if isinstance(value[0], dict)]
    if len(of_objects) == 1:
        return of_objects[0]
    nested = [name for name, value in lists.items() if isinstance(value[0], list | dict)]
    if nested:
        kind = "objects" if of_objects else "lists"
        raise InputError(f"{file} holds a list of {kind} under each of {quoted(nested)}. {WHAT_IS_READ}")
    return [content]
