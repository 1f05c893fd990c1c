"""The random sample of a job's check."""

import numpy as np

from uq_nlp.labelling.promises import Plan
from uq_nlp.labelling.texts import NO_TEXT, Texts


def drawn_rows(texts: Texts, is_open: np.ndarray, plan: Plan, seed: int) -> tuple[list[int], list[int]]:
    """Rows are drawn, and not texts: a wrong text with many copies must be as likely to show as its rows are many."""
    order = np.random.default_rng(seed).permutation(np.flatnonzero(texts.text_of != NO_TEXT))
    is_in_check = is_open[texts.text_of[order]]
    is_met = np.cumsum(is_in_check) - is_in_check < plan.sample_size
    return order[is_met & is_in_check].tolist(), order[is_met & ~is_in_check].tolist()
