"""Self-contained pages, in which users' text stays text."""

import base64
from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2

from uq_nlp import __version__


@dataclass(frozen=True)
class Cell:
    """``wins`` is ASO's verdict, and ``confirmed`` the permutation test's."""

    text: str
    wins: bool = False
    confirmed: bool = False


@dataclass(frozen=True)
class PageTable:
    """The first ``names`` columns hold text, and the others numbers."""

    title: str
    header: list[str]
    rows: list[list[Cell]]
    names: int


def embedded(title: str, caption: str, png: bytes, inches: float) -> dict[str, Any]:
    """A plot as the macro ``picture`` takes it."""
    return {"title": title, "caption": caption, "image": base64.b64encode(png).decode(), "width": round(100 * inches)}


def render(template: str, title: str, **values: Any) -> str:
    return _environment().get_template(f"{template}.html.j2").render(title=title, version=__version__, **values)


def style_sheet() -> str:
    """The look that all pages share."""
    return _environment().get_template("look.css").render()


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("uq_nlp.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
