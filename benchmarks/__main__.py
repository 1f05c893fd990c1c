"""Run the benchmarks, and print a Markdown table of their ratios."""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from benchmarks import labelling, parts, serving, testing, training
from benchmarks.race import Contestant, Result, race
from benchmarks.setting import Setting
from uq_nlp.api.precision import cpu_has_bf16
from uq_nlp.cli.options import at_least
from uq_nlp.methods.backbones import MULTILINGUAL


@dataclass(frozen=True)
class Target:
    """The ``work`` may take at most ``limit`` times as long as the ``baseline``. Both name contestants."""

    work: str
    baseline: str
    limit: float | None = None

    def row(self, results: dict[str, Result]) -> str:
        work, baseline = results[self.work], results[self.baseline]
        ratio = work.median / baseline.median
        cells = [self.work, self.baseline, f"{work.median:.3g}", f"{baseline.median:.3g}", f"{ratio:.3g}"]
        cells += [f"{self.limit:.3g}" + " (missed)" * (ratio > self.limit) if self.limit else ""]
        return f"| {' | '.join(cells)} | {work.peak_memory:.2f}, {baseline.peak_memory:.2f} |"


Race = tuple[str, dict[str, Contestant], list[Target]]


def races(folder: Path, precision: str) -> Iterator[Race]:
    """Each race's name, contestants and targets. LSTMs run in float32, as their configs do."""
    lstm, transformer = Setting(folder, "32-true"), Setting(folder, precision)

    limits = {"variational_lstm": 1.3, "bayesian_lstm": 1.6, "st_tau_lstm": 3}
    fits: dict[str, Contestant] = {f"fit {name}": partial(training.fit, lstm, name) for name in ("lstm", *limits)}
    targets = [Target(f"fit {name}", "fit lstm", limit) for name, limit in limits.items()]
    fits["bare loop"] = partial(training.bare_loop, lstm, "lstm")
    yield "fit_lstm", fits, [Target("fit lstm", "bare loop", 1 / 0.9), *targets]

    # A fifth of the training rows and of the selection rows, but whole checkpoints.
    fifth = Setting(folder, precision, ("--data.train_size=3000", "--data.calibration_size=0.9"))
    loops = {
        "fit transformer": training.fit,
        "bare loop": training.bare_loop,
        "HF Trainer": training.hugging_face_trainer,
    }
    targets = [Target("fit transformer", "bare loop", 1 / 0.9), Target("fit transformer", "HF Trainer", 1 / 1.3)]
    yield "fit_transformer", {name: partial(loop, fifth, "transformer") for name, loop in loops.items()}, targets

    for name in (*limits, "lstm_ensemble"):
        tests = {f"test {name}": testing.whole_test, "bare passes": testing.bare_passes}
        contestants: dict[str, Contestant] = {key: partial(one, lstm, name, 1) for key, one in tests.items()}
        if name == "lstm_ensemble":  # The shortest test, in which the figures weigh most.
            contestants[f"test {name}, no logger"] = partial(testing.whole_test, lstm, name, 1, logs=False)
        yield f"test_{name}", contestants, [Target(key, "bare passes", 1.15) for key in contestants if name in key]

    contestants = {
        f"test with {count} samples": partial(testing.whole_test, lstm, "variational_lstm", 10, num_samples=count)
        for count in (100, 10)
    }
    yield "test_samples", contestants, [Target("test with 100 samples", "test with 10 samples", 10)]

    name = "variational_transformer"
    tests = {
        f"test {name}": testing.whole_test,
        "bare passes": testing.bare_passes,
        "usual recipe": testing.usual_recipe,
    }
    targets = [Target(f"test {name}", "bare passes", 1.15), Target(f"test {name}", "usual recipe", 1 / 1.5)]
    yield f"test_{name}", {key: partial(one, transformer, name, 3) for key, one in tests.items()}, targets

    names = ("transformer", "sngp_transformer", "ddu_transformer", "laplace_transformer")
    contestants = {f"test {name}": partial(testing.whole_test, transformer, name, 1) for name in names}
    yield "test_distance", contestants, [Target(f"test {name}", "test transformer", 1.25) for name in names[1:]]

    contestants = {f"pipeline, batches of {size}": partial(labelling.pipeline, size) for size in (16, 32, 128)}
    targets = [Target("FineTuned", name, 1) for name in contestants]
    yield "own_classifier", {"FineTuned": partial(labelling.fine_tuned, folder), **contestants}, targets

    ours, usual = "LanguageModel, 10 labels", "a pass for each label"
    contestants = {ours: partial(labelling.language_model, folder), usual: partial(labelling.full_passes, folder)}
    yield "own_language_model", contestants, [Target(ours, usual, 1 / 4)]

    for task in ("classifier", "tagger"):
        yield from _serving(folder, task)

    contestants = {"tau of 20,000": partial(parts.tau, True), "torchmetrics": partial(parts.tau, False)}
    yield "tau", contestants, [Target("tau of 20,000", "torchmetrics", 1 / 100)]

    many, few = "metrics of 1,000,000 words", "of 100,000"
    contestants = {many: partial(parts.all_metrics, 1_000_000), few: partial(parts.all_metrics, 100_000)}
    yield "metrics", contestants, [Target(many, few, 13)]

    many, few = "reading 10 times CLINC", "CLINC"
    yield (
        "reading",
        {many: partial(parts.reading, folder, 10), few: partial(parts.reading, folder, 1)},
        [Target(many, few, 11)],
    )

    many, few = "near copies among 100,000 rows", "among 10,000"
    contestants = {many: partial(parts.near_copies, 100_000), few: partial(parts.near_copies, 10_000)}
    yield "near_copies", contestants, [Target(many, few, 13)]

    many, few = "evaluate 50,000 rows", "5,000 rows"
    contestants = {many: partial(parts.wide_table, folder, 50_000), few: partial(parts.wide_table, folder, 5_000)}
    yield "evaluate", contestants, [Target(many, few, 13)]

    commands = {code: ["-c", code] for code in ("import uq_nlp.metrics", "import torchmetrics")}
    commands["uq-nlp --help"] = ["-m", "uq_nlp", "--help"]
    targets = [Target(name, "import torchmetrics", 1.2) for name in ("uq-nlp --help", "import uq_nlp.metrics")]
    yield "start", {name: partial(parts.python, args) for name, args in commands.items()}, targets


def _serving(folder: Path, task: str) -> Iterator[Race]:
    first = f"{task}: start to first answer, exported"
    contestants: dict[str, Contestant] = {
        first: partial(serving.first_answer, folder, task, "float"),
        "the checkpoint": partial(serving.first_answer, folder, task, "checkpoint"),
    }
    yield f"serve_{task}_start", contestants, [Target(first, "the checkpoint", 0.15)]

    exported, checkpoint = (f"{task}: {serving.REQUESTS} requests, {kind}" for kind in ("exported", "checkpoint"))
    contestants = {
        exported: partial(serving.predictor, folder, task, "float", False),
        "bare ONNX Runtime": partial(serving.bare_onnx, task, False),
        "pipeline": partial(serving.pipeline, task),
        checkpoint: partial(serving.predictor, folder, task, "checkpoint", False),
        "bare network": partial(serving.bare_network, task),
    }
    targets = [Target(exported, "bare ONNX Runtime", 1.3), Target(exported, "pipeline", 0.5)]
    yield f"serve_{task}_requests", contestants, [*targets, Target(checkpoint, "bare network", 1.3)]

    exported, int8 = (f"{task}: a file of {serving.FILE:,}, {kind}" for kind in ("exported", "int8"))
    contestants = {
        exported: partial(serving.predictor, folder, task, "float", True),
        "bare ONNX Runtime": partial(serving.bare_onnx, task, True),
        int8: partial(serving.predictor, folder, task, "int8", True),
    }
    yield f"serve_{task}_file", contestants, [Target(exported, "bare ONNX Runtime", 1.15), Target(int8, exported, 0.67)]


def trials(folder: Path, precision: str) -> Iterator[Race]:
    """Races that weigh a choice, and run only when they are named."""
    flags = (f"--model.backbone={MULTILINGUAL}", "--data.train_size=320")
    settings = {
        name: Setting(folder, precision, (*flags, f"--model.freeze_vocabulary={frozen}"))
        for name, frozen in (("multilingual, frozen embeddings", True), ("trained embeddings", False))
    }
    contestants: dict[str, Contestant] = {
        name: partial(training.bare_loop, setting, "transformer") for name, setting in settings.items()
    }
    yield "try_vocabulary", contestants, [Target("multilingual, frozen embeddings", "trained embeddings")]

    fifth = Setting(folder, "32-true", ("--data.train_size=3000",))
    contestants = {
        "ST-tau, compiled step": partial(training.compiled_st_tau, fifth),
        "not compiled": partial(training.bare_loop, fifth, "st_tau_lstm"),
    }
    yield "try_compile", contestants, [Target("ST-tau, compiled step", "not compiled")]


def main() -> None:
    names = [name for kind in (races, trials) for name, _, _ in kind(Path(), "32-true")]
    listed = f"The races are {', '.join(names)}."
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__, epilog=listed)
    parser.add_argument("only", nargs="*", help="Run only the races whose names begin so, such as fit, test_st or try.")
    parser.add_argument("--repeats", type=at_least(1), default=3, help="Each time is the median of this many.")
    default = "bf16-mixed" if torch.cuda.is_available() or cpu_has_bf16() else "32-true"
    parser.add_argument("--precision", default=default, help="The transformers' (default here: %(default)s).")
    options = parser.parse_args()
    for start in options.only:
        if not any(name.startswith(start) for name in names):
            parser.error(f"No race's name begins with {start!r}. {listed}")
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else f"{torch.get_num_threads()} CPU threads"
    print(f"On {device}, transformers in {options.precision}, median of {options.repeats}.\n")
    print("| Work | Baseline | Time (s) | Baseline's (s) | Ratio | At most | Peak memory (GB) |\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        kinds = [races, trials] if options.only else [races]
        for name, contestants, targets in (one for kind in kinds for one in kind(Path(folder), options.precision)):
            if name.startswith(tuple(options.only or [""])):
                results = race(contestants, options.repeats)
                print(*(target.row(results) for target in targets), sep="\n", flush=True)


if __name__ == "__main__":
    main()
