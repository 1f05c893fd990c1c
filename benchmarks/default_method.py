"""What the bare ``fit`` costs as its input grows, how it bears padding, and how good its explanations are."""

import argparse
import resource
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from transformers import AutoModel, AutoTokenizer

import uq_nlp
from benchmarks.fixed_split import fit_and_test
from benchmarks.own_models import QUIET
from benchmarks.serving import bare_session
from benchmarks.tasks import task_files
from uq_nlp.io.loaded import keeping_pretrained
from uq_nlp.io.words import Span, word_spans
from uq_nlp.methods.backbones import ENGLISH_TOKENS
from uq_nlp.report import terminal
from uq_nlp.serving import Predictor

PADDING_WORDS = 600
EXPLAINED_ROWS = 100
ROUNDS = 7


def read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def figures(train: pd.DataFrame, test: pd.DataFrame, *flags: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "train.csv"), Path(folder, "test.csv")
        train.to_csv(paths[0], index=False)
        test.to_csv(paths[1], index=False)
        return fit_and_test(*paths, flags)


def made_up_questions(folder: Path, count: int, repeats: int = 1) -> pd.DataFrame:
    """Distinct short rows: each has the first half of one question and its label, and the second half of another."""
    rows = read(folder / "tasks/questions_train.csv")
    words = [text.split() for text in rows["text"]]
    pairs = np.random.default_rng(0).integers(len(rows), size=(count, repeats, 2))
    texts = [
        " ".join(word for a, b in own for word in words[a][: len(words[a]) // 2] + words[b][len(words[b]) // 2 :])
        for own in pairs
    ]
    return pd.DataFrame({"text": texts, "label": rows["label"].to_numpy()[pairs[:, 0, 0]]})


def growth(folder: Path) -> None:
    test = read(folder / "tasks/questions_valid.csv")[:20]
    sizes = ((300, 1), (300, 1), (3000, 1), (300, 10))
    _, base, rows, length = (figures(made_up_questions(folder, *size), test)["seconds"] for size in sizes)
    print(f"300 rows take {base:.1f} s. Ten times the rows: {rows / base:.1f} times, the length: {length / base:.1f}.")


def memory(folder: Path) -> None:
    """The encoder is cut to one layer, which leaves the rows, tokens and n-grams that take the memory as they are."""
    with tempfile.TemporaryDirectory() as scratch:
        backbone = Path(scratch, "e5-small")
        AutoModel.from_pretrained(ENGLISH_TOKENS, num_hidden_layers=1).save_pretrained(backbone)
        AutoTokenizer.from_pretrained(ENGLISH_TOKENS).save_pretrained(backbone)
        test = read(folder / "tasks/questions_valid.csv")[:20]
        seconds = figures(made_up_questions(folder, 100_000), test, f"--model.backbone={backbone}")["seconds"]
    print(f"100,000 rows take {seconds:.0f} s and {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB.")


def padding(folder: Path) -> None:
    """Random requests stand before each news item."""
    requests = read(folder / "few_shot/clinc150_valid.csv")["text"].to_numpy()
    generator = np.random.default_rng(1)

    def padded(text: str) -> str:
        words = " ".join(generator.choice(requests, PADDING_WORDS // 3)).split()
        return " ".join([*words[:PADDING_WORDS], text])

    splits = (read(folder / f"tasks/news_{split}.csv") for split in ("train", "test"))
    found = figures(*(rows.assign(text=rows["text"].map(padded)) for rows in splits))
    print(f"With {PADDING_WORDS} words before each row, news has {found}.")


def without(text: str, spans: Sequence[Span]) -> str:
    for start, end in sorted(spans, reverse=True):
        text = text[:start] + text[end:]
    return " ".join(text.split()) or "."


def confidence_drops(predictor: Predictor, texts: list[str]) -> tuple[float, float]:
    """The mean fall of the answer's probability without the three named words, and without three at random."""
    results = predictor.predict(texts, explain=True)
    labels = [predictor.schema.labels.index(result["label"]) for result in results]
    generator = np.random.default_rng(0)
    named = [[(word["start"], word["end"]) for word in result["evidence"][:3]] for result in results]
    by_chance = [generator.permutation(word_spans(text))[:3].tolist() for text in texts]
    drops = []
    for spans in (named, by_chance):
        rest = predictor.encode([[without(text, own)] for text, own in zip(texts, spans, strict=True)])
        probs = predictor.calibrator.decide(predictor.outputs(rest)).scaled.probs
        drops.append(np.mean([result["confidence"] for result in results]) - probs[range(len(texts)), labels].mean())
    return drops[0], drops[1]


def evidence(folder: Path) -> None:
    for name, train, valid in task_files(folder, "valid"):
        if name in ("questions", "emotion", "sentiment", "news", "banking77"):
            with tempfile.TemporaryDirectory() as run:
                predictor = uq_nlp.load(str(uq_nlp.fit(data=train, output=run, **QUIET).checkpoint), "cpu")
            texts = list(read(valid)["text"].sample(EXPLAINED_ROWS, random_state=0))
            named, by_chance = confidence_drops(predictor, texts)
            print(f"{name}: {named:.3f} against {by_chance:.3f}, {named / by_chance:.1f} times.", flush=True)


def request(folder: Path) -> None:
    """An export's whole answer, beside the tokenizer and the logits of the same encoder with a linear head."""
    texts = list(read(folder / "tasks/questions_valid.csv")["text"][:100])
    with tempfile.TemporaryDirectory() as scratch:
        run = uq_nlp.fit(data=folder / "tasks/questions_train.csv", output=Path(scratch, "run"), **QUIET)
        predictor = uq_nlp.load(uq_nlp.export(str(run.checkpoint), Path(scratch, "served")).folder, threads=1)
    tokenizer = predictor.schema.tokenizer
    session = bare_session("classifier", ENGLISH_TOKENS)

    def bare(text: str) -> None:
        ids = np.array([tokenizer.backend.encode(tokenizer.prompt + text).ids])
        session.run(None, {"ids": ids, "mask": np.ones_like(ids)})

    def seconds(answer: Callable[[str], object]) -> float:
        start = time.perf_counter()
        for text in texts:
            answer(text)
        return (time.perf_counter() - start) / len(texts)

    ours, theirs = np.median(
        [(seconds(lambda text: predictor.predict([text])), seconds(bare)) for _ in range(ROUNDS)], 0
    )
    print(f"A request takes {1000 * ours:.1f} ms, {ours / theirs:.2f} times bare ONNX Runtime.")


PARTS = {part.__name__: part for part in (growth, memory, padding, evidence, request)}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.default_method", description=__doc__)
    parser.add_argument("folder", type=Path, help="That of benchmarks.tasks.")
    parser.add_argument("part", choices=PARTS)
    options = parser.parse_args()
    torch.set_num_threads(1)
    terminal.quieten_libraries()
    with warnings.catch_warnings(action="ignore"), keeping_pretrained():
        PARTS[options.part](options.folder)


if __name__ == "__main__":
    main()
