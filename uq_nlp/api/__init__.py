"""What the commands and the studies call, and you can too."""

from typing import TYPE_CHECKING

from uq_nlp.io.lazy import lazy_names

if TYPE_CHECKING:
    from uq_nlp.api.auditing import audit
    from uq_nlp.api.calibrating import calibrate
    from uq_nlp.api.counting import count
    from uq_nlp.api.cross_validating import cross_validate
    from uq_nlp.api.estimator import TextClassifier
    from uq_nlp.api.evaluating import evaluate
    from uq_nlp.api.exporting import export
    from uq_nlp.api.fitting import fit
    from uq_nlp.api.inspecting import inspect
    from uq_nlp.api.measuring import test, validate
    from uq_nlp.api.monitoring import monitor
    from uq_nlp.api.predicting import decide, predict
    from uq_nlp.api.reporting import write_report
    from uq_nlp.api.run_folder import Run
    from uq_nlp.api.searching import search
    from uq_nlp.api.studying import run_study
    from uq_nlp.api.suggesting import suggest

__all__ = [
    "Run",
    "TextClassifier",
    "audit",
    "calibrate",
    "count",
    "cross_validate",
    "decide",
    "evaluate",
    "export",
    "fit",
    "inspect",
    "monitor",
    "predict",
    "run_study",
    "search",
    "suggest",
    "test",
    "validate",
    "write_report",
]
# What works on an exported model or on a table needs no PyTorch.
__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "Run": "run_folder",
        "TextClassifier": "estimator",
        "audit": "auditing",
        "calibrate": "calibrating",
        "count": "counting",
        "cross_validate": "cross_validating",
        "decide": "predicting",
        "evaluate": "evaluating",
        "export": "exporting",
        "fit": "fitting",
        "inspect": "inspecting",
        "monitor": "monitoring",
        "predict": "predicting",
        "run_study": "studying",
        "search": "searching",
        "suggest": "suggesting",
        "test": "measuring",
        "validate": "measuring",
        "write_report": "reporting",
    },
)
