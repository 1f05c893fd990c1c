"""The ``table`` of a study's file: the methods and the columns for a paper, with their names and their order."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from uq_nlp.errors import quoted, require
from uq_nlp.results.directions import BY_SCORE, COSTS, HIGHER, LOWER, NOMINAL
from uq_nlp.study.yaml_file import mapping

TIMES = ("fit_seconds", "test_seconds")
DECISIONS = ("unfamiliar", "conformal/empty", "conformal/sentence_coverage")
SELECTIVE = ("answered", "error", "entity_answered", "entity_error", "entity_recall")


@dataclass(frozen=True)
class TableLayout:
    """Each maps what is shown to its name, in order.

    Attributes:
        methods: Empty: all, under the study's names.
        columns: Keys of ``metrics.json``, or times. Empty: the usual tables.
    """

    methods: Mapping[str, str] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, given: Any, where: str) -> "TableLayout":
        parts = mapping(given, where, [], ["methods", "columns"])
        layout = cls(*(_named(parts.get(name), f"{where}: {name}") for name in ("methods", "columns")))
        names = list(layout.methods.values())
        require(len(set(names)) == len(names), f"{where}: two methods have the same name. Rename one.")
        for key in layout.columns:
            require(
                key in TIMES or _is_measure(key.partition("/")[2]),
                f"{where}: {key!r} is no column. Give a split and a measure, as in test/calibrated/ece or ood/auroc.",
            )
        return layout

    def require_splits(self, known: Collection[str]) -> None:
        unknown = [key for key in self.columns if key not in TIMES and key.partition("/")[0] not in known]
        require(not unknown, f"The table has {quoted(unknown)}, but the study's splits are {quoted(known)}.")

    def require_methods(self, known: Collection[str]) -> None:
        unknown = [name for name in self.methods if name not in known]
        require(not unknown, f"The table names {quoted(unknown)}, but the study's methods are {quoted(known)}.")


def _named(given: Any, where: str) -> dict[str, str]:
    """A list gives each entry its own name."""
    pairs = ((key, None) for key in given) if isinstance(given, list) else mapping(given, where).items()
    return {str(key): str(key if name is None else name) for key, name in pairs}


def _is_measure(key: str) -> bool:
    plain = key.removeprefix("calibrated/")
    if plain.split("/")[0] in BY_SCORE:
        return plain == key
    others = (*COSTS, *NOMINAL, *DECISIONS, *(f"selective/{name}" for name in SELECTIVE))
    return plain in (*HIGHER, *LOWER) or key in others
