"""The tasks. Each is a class, which owns what differs between them."""

from uq_nlp.tasks.classification import Classification
from uq_nlp.tasks.multi_label import MultiLabel
from uq_nlp.tasks.tagging import Tagging
from uq_nlp.tasks.task import Task

__all__ = ["Classification", "MultiLabel", "Tagging", "Task"]
