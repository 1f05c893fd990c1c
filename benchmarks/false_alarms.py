"""How often each significance test names a winner among methods that are equally good."""

import argparse
import time

import numpy as np

from uq_nlp.study.significance import ASO_THRESHOLD, aso, compare


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.false_alarms", description=__doc__)
    parser.add_argument("--pairs", type=int, default=10_000, help="Simulated pairs of methods.")
    parser.add_argument("--studies", type=int, default=500, help="Simulated studies of eight methods.")
    options = parser.parse_args()
    random = np.random.default_rng(0)
    rates: dict[str, list[float]] = {}
    for seeds in (5, 10):
        pairs = random.normal(size=(options.pairs, 2, seeds))
        start = time.process_time()
        studies = [
            compare(dict(zip("abcdefgh", runs.tolist(), strict=True)))
            for runs in random.normal(size=(options.studies, 8, seeds))
        ]
        seconds = (time.process_time() - start) / options.studies
        print(f"With {seeds} seeds, both tests on all pairs of eight methods take {seconds:.2f} s of processor time.")
        alarms = {
            f"ASO: A beats B, corrected for {count}": [
                (eps_min := aso(a, b, comparisons=count)) is not None and eps_min < ASO_THRESHOLD for a, b in pairs
            ]
            for count in (1, 28)
        }
        alarms |= {
            "ASO: some one of eight beats some other": [
                any(one.beats(*pair) for pair in one.eps_min) for one in studies
            ],
            "ASO: one of eight beats all the others (bold)": [one.winner is not None for one in studies],
            "Permutation: the best of eight differs from some other": [bool(one.rejected) for one in studies],
            "Permutation: it differs from all the others (†)": [len(one.rejected) == 7 for one in studies],
        }
        for name, raised in alarms.items():
            rates.setdefault(name, []).append(float(np.mean(raised)))
    print("\n| False alarm | 5 seeds | 10 seeds |\n|---|---|---|")
    for name, (five, ten) in rates.items():
        print(f"| {name} | {five:.1%} | {ten:.1%} |")


if __name__ == "__main__":
    main()
