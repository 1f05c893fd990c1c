"""The exports of Label Studio and Argilla, known by their keys, as plain tables with one answer for each question."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from uq_nlp.errors import warn_of_data
from uq_nlp.io.tables import Record, Table

ANNOTATION_COLUMNS = {"id", "annotation_id", "annotator"}
"""Those of Label Studio's CSV and its JSON-MIN, which have a row for each annotation."""
RESPONSES = ".responses"


@dataclass
class Annotated:
    """A text with what its annotators said.

    Attributes:
        place: Where it stands in the file.
        data: Its own columns.
        answers: For each annotation that was handed in, its answer to each question.
        has_dropped: Whether any other annotation was cancelled, discarded or left a draft.
    """

    place: str
    data: Record
    answers: list[dict[str, Any]] = field(default_factory=list)
    has_dropped: bool = False


def as_plain_table(table: Table, label_names: Iterable[str], with_labels: bool = True) -> Table:
    """Any other table stays as it is. The only question is also the column ``label``, and the only field ``text``."""
    keys = set(table.columns)
    read: Callable[[Table], Iterable[Annotated]]
    if {"data", "annotations"} <= keys and "text" not in keys:
        read = _label_studio
    elif {"fields", "responses"} <= keys and "text" not in keys:
        read = _argilla
    elif "_server_id" in keys and "status" in keys:
        read = _flat_argilla
    elif ANNOTATION_COLUMNS.issubset(keys) and with_labels:
        label = table.find(*label_names)
        return table if label is None else _settled(table.name, list(_by_task(table, label)), True)
    else:
        return table
    return _settled(table.name, list(read(table)), with_labels)


def _settled(name: str, texts: list[Annotated], warns: bool) -> Table:
    values = [pair for text in texts for answer in text.answers for pair in answer.items()]
    questions = list(dict.fromkeys(question for question, _ in values))
    may_be_empty = {question for question, value in values if _is_spans(value) or _are_several(value)}
    ties: Counter[str] = Counter()
    records = []
    for text in texts:
        record = dict(text.data)
        fields = [column for column in record if column != "id"]
        if len(fields) == 1:
            record.setdefault("text", record[fields[0]])
        for question in questions:
            # Whoever handed a text in without marking anything found no entity in it, or no label for it.
            votes = [answer.get(question, [] if question in may_be_empty else None) for answer in text.answers]
            record[question], is_tie = _majority([vote for vote in votes if vote is not None])
            ties[question] += is_tie
        if len(questions) == 1:
            record["label"] = record[questions[0]]
        elif "label" not in questions:  # What came in with the data is no annotator's.
            record.pop("label", None)
        records.append((text.place, record))
    dropped = sum(text.has_dropped and not text.answers for text in texts)
    if dropped and warns:
        warn_of_data(f"In {name}, {dropped:,} rows were cancelled, discarded or not handed in, and so have no label.")
    for question, count in (+ties).items() if warns else ():
        warn_of_data(f"In {name}, the annotators of {count:,} rows are tied on {question!r}, so those have no label.")
    return Table(name, [], records).loaded()


def _is_spans(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(one, dict) and "start" in one for one in value)


def _are_several(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 1


def _majority(votes: list[Any]) -> tuple[Any, bool]:
    """The commonest answer, or None; and whether there was a tie."""
    keys = [_vote_key(vote) for vote in votes]
    ranked = Counter(keys).most_common(2)
    is_tie = len(ranked) == 2 and ranked[0][1] == ranked[1][1]
    return None if is_tie or not votes else votes[keys.index(ranked[0][0])], is_tie


def _vote_key(vote: Any) -> str:
    """The order of choices or spans makes no difference, nor does what a tool notes beside a span."""
    if isinstance(vote, dict):
        return repr([vote.get(key) for key in ("start", "end", "label", "labels")])
    return repr(sorted(map(_vote_key, vote))) if isinstance(vote, list) else repr(vote)


def _objects(value: Any) -> list[dict[str, Any]]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _label_studio(table: Table) -> Iterator[Annotated]:
    """A task's ``predictions`` and ``drafts`` are nobody's labels."""
    for place, task in table.records:
        text = Annotated(place, {"id": task.get("id"), **_mapping(task.get("data"))})
        for annotation in _objects(task.get("annotations")):
            if annotation.get("was_cancelled") or annotation.get("skipped"):
                text.has_dropped = True
                continue
            answer: dict[str, Any] = defaultdict(list)
            for result in _objects(annotation.get("result")):
                value = _mapping(result.get("value"))
                if result.get("type") == "labels":
                    answer[str(result.get("from_name"))].append(value)
                elif result.get("type") in ("choices", "rating") and "start" not in value:
                    answer[str(result.get("from_name"))] = value.get(result["type"])
            text.answers.append(dict(answer))
        yield text


def _by_task(table: Table, label: str) -> Iterable[Annotated]:
    """The export has left the cancelled annotations out. A task without any has no ``annotation_id``."""
    texts: dict[Any, Annotated] = {}
    for place, record in table.records:
        if not record:
            continue
        task = repr((record.get("id"), record.get("text")))  # Exports that were joined may reuse an id.
        text = texts.setdefault(task, Annotated(place, {name: record[name] for name in record if name != label}))
        value = _decoded(record.get(label))
        if value is not None or record.get("annotation_id") not in (None, ""):
            text.answers.append({} if value is None else {label: value})
    return texts.values()


def _decoded(cell: Any) -> Any:
    """CSV holds spans, and several choices, as JSON."""
    if isinstance(cell, str) and cell.startswith(('[{"', '{"choices"', "[]")):
        try:
            cell = json.loads(cell)
        except (ValueError, RecursionError):
            return cell
    return cell.get("choices", cell) if isinstance(cell, dict) else None if cell == "" else cell


def _argilla(table: Table) -> Iterator[Annotated]:
    """``to_json`` gives no response's status. Only a completed record is then known to have one that was handed in."""
    for place, record in table.records:
        usual = "submitted" if record.get("status", "completed") == "completed" else None
        responses = [
            (question, response.get("user_id"), response.get("value"), response.get("status", usual))
            for question, own in _mapping(record.get("responses")).items()
            for response in _objects(own)
        ]
        yield _of_responses(place, {"id": record.get("id"), **_mapping(record.get("fields"))}, responses)


def _flat_argilla(table: Table) -> Iterator[Annotated]:
    """That of ``to_datasets`` and ``to_hub``, with lists under ``<question>.responses``."""
    for place, record in table.records:
        responses = []
        for name in (name for name in record if name.endswith(RESPONSES)):
            columns = (record.get(name + ending) or [] for ending in (".users", "", ".status"))
            responses += [(name.removesuffix(RESPONSES), *own) for own in zip(*columns, strict=False)]
        data = {name: value for name, value in record.items() if RESPONSES not in name and ".suggestion" not in name}
        yield _of_responses(place, data, responses)


def _of_responses(place: str, data: Record, responses: Iterable[tuple[Any, ...]]) -> Annotated:
    by_user: dict[str, dict[str, Any]] = defaultdict(dict)
    text = Annotated(place, data)
    for question, user, value, status in responses:
        if status == "submitted":
            by_user[str(user)][question] = value
        else:
            text.has_dropped = True
    text.answers = list(by_user.values())
    return text
