"""What the commands and the studies call, and you can too."""

from typing import TYPE_CHECKING

from uq_nlp.lazy import lazy_names

if TYPE_CHECKING:
    from uq_nlp.api.auditing import audit
    from uq_nlp.api.calibrating import calibrate
    from uq_nlp.api.cross_validating import cross_validate
    from uq_nlp.api.evaluating import evaluate
    from uq_nlp.api.exporting import export
    from uq_nlp.api.fitting import fit
    from uq_nlp.api.measuring import test, validate
    from uq_nlp.api.monitoring import monitor
    from uq_nlp.api.predicting import decide, predict
    from uq_nlp.api.run_folder import Run
    from uq_nlp.api.suggesting import suggest

__all__ = [
    "Run",
    "audit",
    "calibrate",
    "cross_validate",
    "decide",
    "evaluate",
    "export",
    "fit",
    "monitor",
    "predict",
    "suggest",
    "test",
    "validate",
]
# What works on an exported model or on a table needs no PyTorch.
__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "Run": "run_folder",
        "audit": "auditing",
        "calibrate": "calibrating",
        "cross_validate": "cross_validating",
        "decide": "predicting",
        "evaluate": "evaluating",
        "export": "exporting",
        "fit": "fitting",
        "monitor": "monitoring",
        "predict": "predicting",
        "suggest": "suggesting",
        "test": "measuring",
        "validate": "measuring",
    },
)
