"""A split's predictions as one table, the measures of such tables, and their files."""

from uq_nlp.results.measures import Evaluation, Settings
from uq_nlp.results.table import PredictionTable

__all__ = ["Evaluation", "PredictionTable", "Settings"]
