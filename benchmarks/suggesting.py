"""How the time of ``suggest`` grows with the number of picks, on texts of 100 words."""

import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import uq_nlp

POOL, WORDS, COUNTS, ROUNDS = 5000, 100, (200, 2000), 3


def made_up_rows(count: int, generator: np.random.Generator) -> pd.DataFrame:
    """With another model's probabilities, so that no encoder's time hides that of the picking."""
    vocabulary = ["".join(generator.choice(list("abcdefghijklmnop"), 6)) for _ in range(5000)]
    texts = [" ".join(generator.choice(vocabulary, WORDS)) for _ in range(count)]
    first = generator.random(count)
    label = np.where(generator.random(count) < first, "a", "b")
    return pd.DataFrame({"text": texts, "label": label, "a": first, "b": 1 - first})


def main() -> None:
    warnings.simplefilter("ignore")
    generator = np.random.default_rng(0)
    pool = made_up_rows(POOL, generator).drop(columns="label")
    with tempfile.TemporaryDirectory() as folder:
        uq_nlp.evaluate(made_up_rows(100, generator), calibration=made_up_rows(400, generator), output=folder)

        def seconds(count: int) -> float:
            start = time.perf_counter()
            uq_nlp.suggest(input=pool, calibrator=Path(folder, "calibrator.json"), count=count)
            return time.perf_counter() - start

        few, many = np.median([[seconds(count) for count in COUNTS] for _ in range(ROUNDS)], 0)
    print(f"{COUNTS[0]} picks take {few:.2f} s, and {COUNTS[1]} take {many / few:.1f} times as long.")


if __name__ == "__main__":
    main()
