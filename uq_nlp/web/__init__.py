"""The page on which a person labels for a `uq_nlp.LabellingJob`."""

from uq_nlp.web.serving import serve

__all__ = ["serve"]
