"""The measures of some splits' outputs, their files, and the results of ``predict``."""

from uq_nlp.results.measures import Evaluation, Settings

__all__ = ["Evaluation", "Settings"]
