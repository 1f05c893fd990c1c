"""The same measures, figures, files and decisions for the probabilities of any other model."""
