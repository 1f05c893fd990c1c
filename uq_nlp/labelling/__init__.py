"""Labelling a whole file with a guarantee: a person teaches a model, checks it, and reads what it cannot do."""

from uq_nlp.labelling.job import LabellingJob
from uq_nlp.labelling.progress import Progress

__all__ = ["LabellingJob", "Progress"]
