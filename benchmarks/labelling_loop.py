"""How well audit, suggest and monitor work with FrozenTransformer, over repeated draws. The audit needs cleanlab."""

import argparse
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict

from benchmarks.frozen_rows import EmbeddedRow, Frozen
from uq_nlp.analysis import DriftMonitor, Suggestions, doubtful_labels
from uq_nlp.data import DanPlusDataModule
from uq_nlp.data.schema import label_set
from uq_nlp.io.rows import Origin, Row, to_rows
from uq_nlp.methods.backbones import ENGLISH, MULTILINGUAL
from uq_nlp.outputs import Outputs
from uq_nlp.report import terminal
from uq_nlp.results.measures import task_score
from uq_nlp.tasks import Task
from uq_nlp.tasks.entities import Entities

DRAWS, CHANGED = 5, 0.05
Rows = Sequence[EmbeddedRow]


def some(rows: Rows, count: int, random: np.random.Generator) -> list[EmbeddedRow]:
    return [rows[at] for at in random.permutation(len(rows))[:count]]


def calibrated_out_of_fold(frozen: Frozen, rows: Rows) -> Outputs:
    scaled = frozen.calibrator(rows).scale(frozen.out_of_fold(rows)).calibrated
    assert scaled is not None
    return scaled


def audit_precision(outputs: Outputs, is_changed: np.ndarray) -> float:
    order = [finding["row"] for finding in doubtful_labels(outputs)]
    return average_precision_score(is_changed[order], -np.arange(len(order)))


def changed_labels(frozen: Frozen, pool: Rows, confusable: bool, seed: int) -> tuple[list[EmbeddedRow], np.ndarray]:
    """1,000 rows. A confusable label is one of the three classes whose means are nearest to the true one's."""
    random = np.random.default_rng(seed)
    rows, is_changed = some(pool, 1000, random), random.permutation(1000) < 1000 * CHANGED
    means = torch.stack(
        [torch.cat([row.features for row in pool if row.sentence.labels == [label]]).mean(0) for label in frozen.labels]
    )
    nearest = torch.cdist(means, means).argsort()[:, 1 : 4 if confusable else None].numpy()
    for at in np.flatnonzero(is_changed).tolist():
        others = nearest[frozen.labels.index(str(rows[at].sentence.labels[0]))]
        rows[at] = rows[at].labelled([frozen.labels[random.choice(others)]])
    return rows, is_changed


def audit_intents(frozen: Frozen, pool: Rows) -> None:
    from cleanlab.rank import get_label_quality_scores

    for confusable in (False, True):
        draws = []
        for seed in range(DRAWS):
            rows, is_changed = changed_labels(frozen, pool, confusable, seed)
            outputs = calibrated_out_of_fold(frozen, rows)
            features = torch.cat([rows[at].features for at in outputs.sentence]).numpy()
            regressions = [
                cross_val_predict(
                    LogisticRegression(C=c, max_iter=500), features, outputs.target, method="predict_proba"
                )
                for c in (1, 10, 100)
            ]
            theirs = [get_label_quality_scores(outputs.target, probs) for probs in (outputs.probs, *regressions)]
            precisions = [average_precision_score(is_changed[outputs.sentence], -quality) for quality in theirs]
            draws.append([audit_precision(outputs, is_changed), *precisions])
        print(f"audit, {confusable=}: ours, cleanlab, and cleanlab with C = 1, 10, 100:", np.mean(draws, 0).round(3))


def with_a_changed_span(row: EmbeddedRow, random: np.random.Generator) -> EmbeddedRow:
    """One entity is dropped, gets another type, or loses its last word."""
    tags = [str(tag) for tag in row.sentence.labels]
    found = Entities.of(np.arange(len(tags)), np.zeros(len(tags)), tags)
    at = random.integers(len(found))
    first, last = found.first[at], found.last[at]
    other = random.choice([kind for kind in ("PER", "LOC", "ORG", "MISC") if kind != tags[first][2:]])
    span = tags[first : last + 1]
    tags[first : last + 1] = [["O"] * len(span), [tag[:2] + other for tag in span], [*span[:-1], "O"]][
        random.integers(3)
    ]
    return row.labelled(tags)


def audit_spans(frozen: Frozen, pool: Rows) -> None:
    from cleanlab.token_classification.rank import get_label_quality_scores

    draws = []
    for random in map(np.random.default_rng, range(DRAWS)):
        rows = some(pool, 1000, random)
        with_entities = [at for at, row in enumerate(rows) if set(row.sentence.labels) != {"O"}]
        is_changed = np.isin(np.arange(1000), random.permutation(with_entities)[: int(1000 * CHANGED)])
        rows = [
            with_a_changed_span(row, random) if changes else row for row, changes in zip(rows, is_changed, strict=True)
        ]
        outputs = calibrated_out_of_fold(frozen, rows)
        labels, probs = (np.split(values, outputs.sentence_starts[1:]) for values in (outputs.target, outputs.probs))
        theirs = get_label_quality_scores([own.tolist() for own in labels], probs)[0]
        draws.append(
            [
                audit_precision(outputs, is_changed),
                average_precision_score(is_changed[np.unique(outputs.sentence)], -theirs),
            ]
        )
    print("audit, DaN+ spans: ours and cleanlab:", np.mean(draws, 0).round(3))


def labelling(frozen: Frozen, pool: Rows, test: Rows, sizes: Sequence[int], suggests: bool, seed: int) -> np.ndarray:
    """After each round: the items labelled, the task score, and the share of picks that were off topic."""
    random = np.random.default_rng(seed)
    rows = some([row for row in pool if None not in row.sentence.labels], sizes[0], random)
    left, rounds = [row for row in pool if not any(row is one for one in rows)], []
    off_topic: list[bool] = []
    for size, following in zip(sizes, [*sizes[1:], 0], strict=True):
        head = frozen.fit(rows)
        rounds.append(
            [
                sum(len(row.features) for row in rows),
                task_score(frozen.outputs(head, test))[1],
                np.mean(off_topic or [False]),
            ]
        )
        if not following:
            break
        picks = random.permutation(len(left))[: following - size].tolist()
        if suggests:
            suggestions = Suggestions(
                frozen.calibrator(rows), following - size, labelled=[" ".join(row.sentence.segments) for row in rows]
            )
            suggestions.add(frozen.outputs(head, left))
            picks = [at for at, _ in suggestions.picks()]
        off_topic += [None in left[at].sentence.labels for at in picks]
        rows += [
            replace(left[at], sentence=replace(left[at].sentence, origin=Origin.PICKED if suggests else Origin.RANDOM))
            for at in picks
            if None not in left[at].sentence.labels
        ]
        left = [left[at] for at in sorted(set(range(len(left))) - set(picks))]
    return np.array(rounds)


def print_curve(
    title: str, frozen: Frozen, pool: Rows, test: Rows, sizes: Sequence[int], suggests: bool, draws: int = DRAWS
) -> None:
    mean = np.mean([labelling(frozen, pool, test, sizes, suggests, seed) for seed in range(draws)], 0)
    print(
        f"{title}:",
        ", ".join(f"{items:.0f}: {score:.3f}" for items, score, _ in mean),
        f"(off topic {mean[-1, 2]:.3f})",
        flush=True,
    )


def monitor(frozen: Frozen, pool: Rows, test: Rows, near: Rows, draws: int) -> None:
    """400 cross-validated rows of 12 intents, and 500 new ones."""
    every_label, results = frozen.labels, []
    for random in map(np.random.default_rng, range(draws)):
        frozen.labels = sorted(random.choice(every_label, 12, replace=False).tolist())
        own = some([row for row in (*pool, *test) if row.sentence.labels[0] in frozen.labels], 900, random)
        head, calibrator, found = frozen.fit(own[:400]), frozen.calibrator(own[:400]), []
        for strange in (0, 100):
            new = frozen.outputs(head, own[400 + strange :] + some(near, strange, random))
            (watch := DriftMonitor(calibrator)).add(new.labelled_only(np.zeros(500, bool)))
            found.append((watch.findings(), new.correct.mean()))
        results.append(
            [found[0][0]["drift"], found[1][0]["drift"], abs(found[0][0]["estimated_accuracy"] - found[0][1])]
        )
    frozen.labels = every_label
    print("monitor: false alarms, detection of 20% near OOD, and the estimate's error:", np.mean(results, 0).round(3))


def banking(folder: Path, split: str, only_audit: bool) -> None:
    def read(name: str) -> list[Row]:
        table = pd.read_csv(folder / f"banking50_{name}.csv", dtype=str, keep_default_na=False).query("text != ''")
        return [Row([row["text"]], [row.get("label") or None]) for _, row in table.iterrows()]

    frozen = Frozen(ENGLISH, Task.CLASSIFICATION, sorted({str(row.labels[0]) for row in read("train")}))
    pool, test, near = (frozen.embed(read(name)) for name in ("train", split, f"near_{split}"))
    far = frozen.embed(read("far_test") + read("far_valid"))
    audit_intents(frozen, pool if split == "test" else test)
    if only_audit:
        return
    print_curve("random", frozen, pool, test, range(200, 1501, 100), suggests=False)
    print_curve("suggest", frozen, pool, test, range(200, 901, 100), suggests=True)
    mixed = some(pool, len(far) * 7 // 3, np.random.default_rng(0)) + far
    print_curve("suggest, 30% off topic", frozen, mixed, test, range(200, 901, 100), suggests=True)
    monitor(frozen, pool, test, near, 200)


def danish(split: str, only_audit: bool) -> None:
    train, test = (DanPlusDataModule().read_split(name) for name in ("train", "test" if split == "test" else "val"))
    frozen = Frozen(MULTILINGUAL, Task.TAGGING, label_set([train], Task.TAGGING))
    pool, fresh = frozen.embed(to_rows(train)[::3]), frozen.embed(to_rows(test))
    audit_spans(frozen, pool)
    if only_audit:
        return
    print_curve("DaN+, random", frozen, pool, fresh, range(100, 401, 50), suggests=False, draws=3)
    print_curve("DaN+, suggest", frozen, pool, fresh, range(100, 301, 50), suggests=True, draws=3)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.labelling_loop", description=__doc__)
    parser.add_argument("folder", type=Path, help="It holds the banking50 files.")
    parser.add_argument("--split", choices=["valid", "test"], default="test", help="Where the fresh rows come from.")
    parser.add_argument("--only_audit", action="store_true")
    options = parser.parse_args()
    terminal.quieten_libraries()
    warnings.simplefilter("ignore")
    banking(options.folder, options.split, options.only_audit)
    danish(options.split, options.only_audit)


if __name__ == "__main__":
    main()
