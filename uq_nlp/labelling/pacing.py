"""How large a round of teaching is, and when the teaching ends."""

from uq_nlp.labelling.promises import Plan

USUAL_ROUND = 100
SMALLEST_ROUND = 20
FEWEST_ROUNDS = 2
"""Before that, the model knows too little of its own errors."""
LEARNING_GAIN = 0.2
"""Late in a job, what the model learns from a text saves about this much more reading."""
ROUNDS_TO_READ = 3


def round_size(num_texts: int, taught: int) -> int:
    """A twentieth of a small file. It grows with what is taught, since each label then changes less."""
    return min(USUAL_ROUND, max(num_texts // 20, SMALLEST_ROUND)) * (1 + taught // 2000)


def is_worth_teaching(num_texts: int, taught: int, count: int, now: Plan, after: Plan) -> bool:
    """Whether a round of ``count`` more texts would probably save more reading than it costs.

    A person would have to read most of the picks in the end anyway, so teaching is nearly free while many such are
    left. The plans are for ending it ``now``, and for the same model ``after`` the picks have been read.
    """
    if taught < FEWEST_ROUNDS * round_size(num_texts, 0) or now.after_check >= ROUNDS_TO_READ * count:
        return True
    return now.reading - after.reading + LEARNING_GAIN * count >= count
