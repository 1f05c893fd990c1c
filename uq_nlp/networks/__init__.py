"""Plain `torch.nn.Module` classes. They know nothing of Lightning, of files or of measures."""

from uq_nlp.networks.classifier import Classifier
from uq_nlp.networks.lstm import LSTMEncoder
from uq_nlp.networks.transformer import TransformerEncoder

__all__ = ["Classifier", "LSTMEncoder", "TransformerEncoder"]
