"""How far a text classifier's or tagger's confidence can be trusted when training data is scarce."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from uq_nlp.external import evaluate
    from uq_nlp.predictor import load

__all__ = ["evaluate", "load"]
__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    """Import `load` and `evaluate` on first use, so that the metrics or the command's help need no model code."""
    modules = {"evaluate": "external", "load": "predictor"}
    if name not in modules:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{modules[name]}"), name)
