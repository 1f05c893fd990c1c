"""How far a text classifier's or tagger's confidence can be trusted when training data is scarce."""

from typing import TYPE_CHECKING

from uq_nlp.io.lazy import lazy_names

if TYPE_CHECKING:
    from uq_nlp.api import (
        TextClassifier,
        audit,
        calibrate,
        count,
        cross_validate,
        decide,
        evaluate,
        export,
        fit,
        inspect,
        monitor,
        predict,
        run_study,
        search,
        suggest,
        test,
        validate,
        write_report,
    )
    from uq_nlp.calibration import Calibrator
    from uq_nlp.labelling import LabellingJob
    from uq_nlp.serving import load

__all__ = [
    "Calibrator",
    "LabellingJob",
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
    "load",
    "monitor",
    "predict",
    "run_study",
    "search",
    "suggest",
    "test",
    "validate",
    "write_report",
]
__version__ = "0.5.0"


# The metrics, a calibrator and the command's help need no model code.
__getattr__, __dir__ = lazy_names(
    __name__,
    dict.fromkeys(__all__, "api") | {"Calibrator": "calibration", "LabellingJob": "labelling", "load": "serving"},
)
