"""The uncertainty methods, each a LightningModule that serves sentence classification and tagging."""

from uq_nlp.methods.base import Method
from uq_nlp.methods.lstm import LSTM
from uq_nlp.methods.transformer import Transformer

__all__ = ["LSTM", "Method", "Transformer"]
