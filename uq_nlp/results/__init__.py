"""The measures of some splits' outputs, their intervals, and their files."""

from typing import TYPE_CHECKING

from uq_nlp.io.lazy import lazy_names
from uq_nlp.results import label_rates  # noqa: F401 (It registers that task's rates.)

if TYPE_CHECKING:
    from uq_nlp.results.measures import Evaluation, Settings

__all__ = ["Evaluation", "Settings"]
# The rates and their intervals need no PyTorch.
__getattr__, __dir__ = lazy_names(__name__, dict.fromkeys(__all__, "measures"))
