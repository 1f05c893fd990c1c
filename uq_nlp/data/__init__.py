"""DataModules for the study's corpora and for your own files. Nothing here imports model code."""

from typing import TYPE_CHECKING

from uq_nlp.io.lazy import lazy_names

if TYPE_CHECKING:
    from uq_nlp.data.base import TextDataModule
    from uq_nlp.data.batching import Batch
    from uq_nlp.data.corpora import ClincPlusDataModule, DanPlusDataModule, FinnishUDDataModule
    from uq_nlp.data.own_files import MultiLabelDataModule, TextClassificationDataModule, TokenClassificationDataModule
    from uq_nlp.data.schema import Schema
    from uq_nlp.data.tokenizer import Tokenizer

__all__ = [
    "Batch",
    "ClincPlusDataModule",
    "DanPlusDataModule",
    "FinnishUDDataModule",
    "MultiLabelDataModule",
    "Schema",
    "TextClassificationDataModule",
    "TextDataModule",
    "TokenClassificationDataModule",
    "Tokenizer",
]
# An exported model needs the schema and the tokenizer, and has no PyTorch.
__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "Batch": "batching",
        "ClincPlusDataModule": "corpora",
        "DanPlusDataModule": "corpora",
        "FinnishUDDataModule": "corpora",
        "MultiLabelDataModule": "own_files",
        "Schema": "schema",
        "TextClassificationDataModule": "own_files",
        "TextDataModule": "base",
        "TokenClassificationDataModule": "own_files",
        "Tokenizer": "tokenizer",
    },
)
