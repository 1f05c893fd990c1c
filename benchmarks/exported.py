"""How an exported model compares with its checkpoint: decisions, int8's promises, and sixteen threads."""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil

import uq_nlp
from uq_nlp.data import ClincPlusDataModule
from uq_nlp.report import terminal

DECISIONS = ("label", "prediction_set", "abstain", "unfamiliar")
MAX_ERROR, THREADS, ROUNDS, REQUESTS = 0.02, 16, 5, 2000


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.exported", description=__doc__)
    parser.add_argument("checkpoint", help="The best.ckpt of a CLINC run.")
    checkpoint, data = parser.parse_args().checkpoint, ClincPlusDataModule()
    terminal.quieten_libraries()
    test, ood = (data.read_split(name) for name in ("test", "ood"))
    texts, gold = [*test["segments"][:], *ood["segments"][:]], [label for [label] in test["labels"][:]]
    with tempfile.TemporaryDirectory() as folder:
        paths = {
            kind: uq_nlp.export(checkpoint, Path(folder, kind), quantize=kind == "int8").folder
            for kind in ("float", "int8")
        }
        predictors = {
            kind: uq_nlp.load(path, "cpu", threads=1, max_error=MAX_ERROR)
            for kind, path in {"checkpoint": checkpoint, **paths}.items()
        }
    results = {kind: predictor.predict(texts) for kind, predictor in predictors.items()}
    for kind, own in results.items():
        pairs = list(zip(own, results["checkpoint"], strict=True))
        gap = max(abs(one["confidence"] - other["confidence"]) for one, other in pairs)
        differ = sum(any(one[key] != other[key] for key in DECISIONS) for one, other in pairs)
        rows = [
            (one["label"] == label, label in one["prediction_set"], not one["abstain"])
            for one, label in zip(own, gold, strict=False)
        ]
        right, covered, answered = np.array(rows).T
        print(
            f"{kind}: confidence within {gap:.2g}, {differ} of {len(own):,} decisions differ, "
            f"accuracy {right.mean():.4f}, coverage {covered.mean():.4f}, "
            f"answered {answered.mean():.3f} at error {1 - right[answered].mean():.4f}",
            flush=True,
        )
    shared, requests = predictors["float"], [[text] for text in texts[::2][:REQUESTS]]
    due = list(map(shared.predict, requests))
    with ThreadPoolExecutor(THREADS) as threads:
        for done in range(1, ROUNDS + 1):
            differ = sum(one != other for one, other in zip(threads.map(shared.predict, requests), due, strict=True))
            print(
                f"{done * REQUESTS:,} requests: {differ} differ, {psutil.Process().memory_info().rss / 1e6:.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    main()
