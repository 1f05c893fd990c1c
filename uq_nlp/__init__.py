"""How far a text classifier's or tagger's confidence can be trusted when training data is scarce."""

__version__ = "0.1.0"
