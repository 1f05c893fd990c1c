"""The page on which a person labels a job's texts."""

from uq_nlp.web.serving import open_page, serve

__all__ = ["open_page", "serve"]
