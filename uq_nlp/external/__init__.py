"""The same measures, figures and files for predictions that any other model made."""

from uq_nlp.external.evaluation import evaluate

__all__ = ["evaluate"]
