"""The labels' names as texts, which are one more example of each class."""

import re
from collections import Counter
from collections.abc import Sequence

from uq_nlp.io.rows import Row


def label_texts(labels: Sequence[str]) -> list[Row]:
    """A row for each label whose words say something of its own.

    >>> [row.segments[0] for row in label_texts(["card_lost", "TopUp", "0", "B", "LABEL_1", "LABEL_2"])]
    ['card lost', 'Top Up']
    """
    texts = {label: " ".join(re.sub(r"[_/.:-]|(?<=[a-z])(?=[A-Z])", " ", label).split()) for label in labels}
    letters = {label: "".join(filter(str.isalpha, text)).casefold() for label, text in texts.items()}
    uses = Counter(letters.values())
    return [Row([texts[label]], [label]) for label, own in letters.items() if len(own) > 1 and uses[own] == 1]
