"""Signs that some labelled rows were not drawn at random."""

import numpy as np

from uq_nlp.errors import require, warn_of_data

NOT_BY_CHANCE = 1e-6
CURE = "Label some rows that are drawn at random, and write in every label."


def check_is_random(
    is_sampled: np.ndarray, is_known: np.ndarray, is_answered: np.ndarray, confidences: np.ndarray | None
) -> None:
    """Compare the sample with the unread rows. ``is_answered`` is ``[rows, classes]``, and the others ``[rows]``."""
    from scipy.stats import hypergeom, ks_2samp  # Slow to import.

    size = int(is_sampled.sum())
    has_many_picked = is_known.sum() > 1.5 * size  # What they leave is unlike the whole file.
    if is_known.all() or not size or has_many_picked:
        return
    in_sample = is_answered[is_sampled].sum(0)
    unread = is_answered[~is_known].sum(0)
    num_unread = int((~is_known).sum())
    law = hypergeom(size + num_unread, in_sample + unread, size)
    chances = np.minimum(law.cdf(in_sample), law.sf(in_sample - 1))
    odd = chances.argmin()
    require(
        chances[odd] * len(chances) > NOT_BY_CHANCE,
        f"The labelled rows are no random sample: the model gives one class to {in_sample[odd] / size:.0%} of them, "
        f"and to {unread[odd] / num_unread:.0%} of the others.\n{CURE}",
    )
    if confidences is not None:
        sampled = confidences[is_sampled]
        others = confidences[~is_known]
        require(
            ks_2samp(sampled, others, method="asymp").pvalue > NOT_BY_CHANCE,
            f"The labelled rows are no random sample: the model's mean confidence is {sampled.mean():.2f} on them, and "
            f"{others.mean():.2f} on the others.\n{CURE}",
        )


def note_if_together(is_sampled: np.ndarray, is_known: np.ndarray) -> None:
    places = np.flatnonzero(is_sampled)
    if len(places) > 10 and np.ptp(places) + 1 == len(places) and not is_known.all():
        warn_of_data("The labelled rows all stand together. They are a random sample only if the file was shuffled.")
