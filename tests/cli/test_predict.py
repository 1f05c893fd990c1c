import io
import json
import re
import select
import subprocess
import sys
import tracemalloc
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
from seqeval.metrics.sequence_labeling import get_entities

import uq_nlp as package
from tests.cli.running import INTENTS, fit, metrics_of, uq_nlp
from tests.making import SAMPLES, write
from uq_nlp.errors import InputError
from uq_nlp.io.inputs import NewText
from uq_nlp.io.queries import Query
from uq_nlp.io.task_formats import FORMATS
from uq_nlp.io.text import File

TEXTS = ["when do you open, today?", "NA", "blåbær\u2028007"]
WORDS = [["Oslo", "is", "text", "."], ["#", "Ærø"]]


def predict(checkpoint, source, *args):
    uq_nlp("predict", "--ckpt_path", checkpoint, "--input", source, "--output=out.jsonl", *args)
    return [json.loads(line) for line in Path("out.jsonl").read_text("utf-8").splitlines()]


def test_lines_keep_their_order_and_an_empty_one_its_place(checkpoint):
    texts = ["", *TEXTS, "  ", "pay " * 600]
    results = predict(checkpoint, write("new.txt", "\ufeff" + "\r\n".join(texts)), "--chunk_size=4")
    assert [result["text"] for result in results] == texts
    assert [result["label"] is None for result in results] == [True, False, False, False, True, False]
    assert [result["truncated"] for result in results] == [False] * 5 + [True]
    keys = ["text", "label", "confidence", "alternatives", "prediction_set", "abstain", "unfamiliar", "familiarity"]
    keys += ["uncertainty", "truncated"]
    assert all([*result] == keys and result["abstain"] is None for result in results)
    in_python = package.load(checkpoint).predict(texts)
    assert [one["confidence"] for one in in_python] == pytest.approx([one["confidence"] for one in results])


def test_promises_change_after_fit_and_predict_keeps_those_that_test_reports():
    checkpoint = fit("--trainer.max_epochs=8", "--data.batch_size=16", "--data.val_size=0.3")
    flags = ["--model.max_error=0.7", "--model.conformal_alpha=0.4", "--model.conformal_score=raps"]
    metrics, usual = metrics_of(checkpoint, *flags, output="later"), metrics_of(checkpoint)
    assert metrics["test/conformal/width"] < usual["test/conformal/width"]
    assert "test/selective/answered" not in usual
    results = predict(checkpoint, SAMPLES / "intents_test.csv", *flags[:2], "--conformal_score=raps")
    rows = pd.read_parquet("later/predictions/test.parquet")
    assert [one["abstain"] for one in results] == [*rows.abstain]
    assert 0 < rows.abstain.mean() < 1
    assert [one["prediction_set"] for one in results] == [[*members] for members in rows.prediction_set]
    assert all(one["prediction_set"][0] == one["label"] for one in results if one["prediction_set"])


@pytest.mark.parametrize("ending", ["csv", "tsv", "jsonl", "json", "parquet"])
@pytest.mark.parametrize("piped", [False, True])
def test_a_row_keeps_its_id_in_every_format(checkpoint, monkeypatch, ending, piped):
    rows = pd.DataFrame({"ID": ["007", "1e3", "x", "007"], "other": 1, "Text": [*TEXTS, None]})
    writers = {
        "csv": lambda path: rows.to_csv(path, sep=";"),
        "tsv": lambda path: rows.to_csv(path, sep="\t", index=False),
        "jsonl": lambda path: rows.to_json(path, orient="records", lines=True),
        "json": rows.to_json,
        "parquet": rows.to_parquet,
    }
    writers[ending](path := Path(f"new.{ending}"))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    results = predict(checkpoint, *(["-", f"--format={ending}"] if piped else [path]))
    assert [(one["id"], one["text"]) for one in results] == list(zip(rows.ID, [*TEXTS, ""], strict=True))


def test_a_blank_cell_of_a_lone_column_keeps_its_place(checkpoint):
    results = predict(checkpoint, write("new.csv", 'text\na\n\n""\ntext\n\n'))
    assert [one["text"] for one in results] == ["a", "", "", "text"]


def test_the_columns_of_the_fit_serve_again(refused):
    rows = pd.read_csv(SAMPLES / "intents_train.csv").rename(columns={"text": "body"}).assign(subject="hi")
    rows.assign(key=range(len(rows))).to_json("rows.jsonl", orient="records", lines=True)
    flags = ["--data.train_file=rows.jsonl", "--data.text_column=[subject, body]", "--data.id_column=key"]
    checkpoint = fit(data=[INTENTS[0], *flags])
    assert predict(checkpoint, "rows.jsonl")[1].items() >= {"id": 1, "text": f"hi\n{rows.body[1]}"}.items()
    refused(
        "reads 2 text column",
        "predict",
        "--ckpt_path",
        checkpoint,
        "--input",
        write("new.txt", "a\n"),
        "--output=b.jsonl",
    )


def test_python_takes_what_people_have(checkpoint):
    predictor = package.load(checkpoint)
    expected = predictor.predict(["a", ""])
    columns = (np.array(["a", ""]), pd.Series(["a", None]), pd.Series(["a", None], dtype="string"), iter(("a", None)))
    for texts in (*columns, datasets.Dataset.from_dict({"text": ["a", ""]})):
        assert predictor.predict(texts) == expected
    assert predictor.predict([]) == []
    for wrong in ("a text", pd.DataFrame({"text": ["a"]}), [b"a"], [{"body": "a"}], ["\ud83d"]):
        with pytest.raises(InputError):
            predictor.predict(wrong)


def test_words_and_entities_have_offsets_and_confidences(tagger):
    lines = (SAMPLES / "entities_train.conll").read_text().split("\n\n")[:20]
    texts = ["  \U0001f600 " + "  ".join(word.split()[0] for word in block.splitlines()) for block in lines]
    results = predict(tagger, write("new.txt", "\n".join([*texts, "", "x " * 700])))
    assert (results[-2]["words"], results[-2]["entities"], len(results[-1]["words"])) == ([], [], 700)
    assert any(" " in entity["text"] for result in results for entity in result["entities"])
    assert {word["abstain"] for result in results for word in result["words"]} <= {True, False}
    for text, result in zip(texts, results, strict=False):
        words = result["words"]
        assert "".join(word["text"] for word in words) == "".join(text.split())
        assert all(text[one["start"] : one["end"]] == one["text"] for one in words + result["entities"])
        assert [(one["label"], one["start"], one["end"], one["confidence"]) for one in result["entities"]] == [
            (kind, words[first]["start"], words[last]["end"], min(w["confidence"] for w in words[first : last + 1]))
            for kind, first, last in get_entities([word["label"] for word in words])
        ]
        assert result["uncertainty"]["entropy"] == pytest.approx(np.mean([w["uncertainty"]["entropy"] for w in words]))
        assert result["abstain"] == any(word["abstain"] for word in words)


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("a.conll", "Oslo\nis\ntext\n.\n\n#\nÆrø\n", []),
        ("a.tsv", "Oslo\tx\ty\nis\tx\ty\ntext\tx\ty\n.\tx\ty\n\n#\tx\ty\nÆrø\tx\ty\n", []),
        ("a.txt", "Oslo B-LOC\nis O\ntext O\n. O\n\n# O\nÆrø O\n", ["--format=conll"]),
        ("a.txt", "Oslo is text .\n# Ærø\n", ["--pretokenized"]),
        ("a.csv", "id,text\n1,Oslo is text.\n2,# Ærø\n", []),
        ("a.csv", "sentence_id,word\n1,Oslo\n1,is\n1,text\n1,.\n2,#\n2,Ærø\n", []),
        ("a.csv", "text,label\nOslo,a\nis,a\ntext,a\n.,a\n,\n#,a\nÆrø,a\n", []),
        ("a.csv", "id,text,label\n1,Oslo is text.,a\n2,# Ærø,b\n", []),
        ("a.tsv", "id\tmessage\n1\tOslo is text.\n2\t# Ærø\n", ["--text_column=message"]),
        ("a.tsv", "Sentence #\tWord\n1\tOslo\n\tis\n\ttext\n\t.\n2\t#\n\tÆrø\n", []),
        ("a.conll", "1\tOslo\n2\tis\n3\ttext\n4\t.\n\n1\t#\n2\tÆrø\n", ["--text_column=1"]),
        ("a.jsonl", "\n".join(json.dumps({"tokens": words}) for words in WORDS), []),
        (
            "a.conllu",
            "\n".join(
                "".join(f"{at}\t{word}" + "\t_" * 8 + "\n" for at, word in enumerate(words, 1)) for words in WORDS
            ),
            [],
        ),
    ],
)
def test_a_tagger_reads_the_same_words_from_every_format(tagger, name, content, flags):
    results = predict(tagger, write(name, content), *flags)
    assert [[word["text"] for word in result["words"]] for result in results] == WORDS


@pytest.mark.parametrize(
    "words",
    [
        ["हिन्दी", "a\u030arhus", "don't"],
        ["https://example.org/a?b=1", "@name", "#tag", "name@example.org", "12:30", "3.5"],
        ["\U0001f469\u200d\U0001f4bb", "...", "東", "京"],
    ],
)
def test_raw_text_is_not_cut_inside_a_word(words):
    assert Query.to_tag("\u00a0".join(words) + ",", "", 1, False).segments == [*words, ","]


@pytest.mark.parametrize(
    "words",
    [
        ["他", "在", "2021", "年", "去", "了", "北", "京", "。"],
        ["我", "用", "app", "订", "票"],
        ["ビ", "ー", "ル", "か\u3099", "好", "き"],
        ["见", "https://example.org/a", "，", "好"],  # noqa: RUF001
    ],
)
def test_each_han_or_kana_character_is_a_word(words):
    assert Query.to_tag("".join(words), "", 1, False).segments == words


@pytest.mark.parametrize("header", ["text,label", "text,sentence_id"])
def test_a_row_of_text_without_spaces_is_no_word(tagger, header):
    results = predict(tagger, write("a.csv", f"{header}\n他去北京。,1\n我订票。,2\n"))
    assert [len(result["words"]) for result in results] == [5, 4]


def test_columns_by_index_serve_again_with_or_without_a_header():
    pd.read_csv(SAMPLES / "intents_train.csv").iloc[:, ::-1].to_csv("a.tsv", sep="\t", header=False, index=False)
    checkpoint = fit(data=[INTENTS[0], "--data.train_file=a.tsv", "--data.text_column=1", "--data.label_column=0"])
    for name, content in {"b.tsv": "x\thi\ny\tbye\n", "b.csv": "text,note\nhi,x\nbye,y\n"}.items():
        assert [result["text"] for result in predict(checkpoint, write(name, content))] == ["hi", "bye"]


@pytest.mark.parametrize(
    ("name", "content", "flags", "message"),
    [
        ("a.txt", "id\ttext\n1\thello\n", [], "looks like tsv"),
        ("a.txt", '{"text": "hello"}\n', [], "looks like jsonl"),
        ("a.txt", "a\n", ["--id_column=id"], "Give --format"),
        ("a.txt", "a\n", ["--max_error=2"], "between 0 and 1"),
        ("a.txt", "a\n", ["--max_error=2%"], "give a number"),
        ("a.txt", "a\n", ["--output=a.txt"], "would replace"),
        ("a.txt", "a\n", ["--output=a.xls"], "Cannot write .xls"),
        ("a.txt", "a\n", ["--device=abacus"], "Cannot use the device"),
        ("a.txt", "a\n", ["--ckpt_path=run/checkpoints/last.ckpt"], "not calibrated"),
        ("a.txt", "a\n" * 3 + "\0", ["--chunk_size=1"], "not utf-8 text"),
        ("a.csv", "body\nhello\n", [], "no column 'text', only 'body'"),
        ("a.csv", "id,type,message\n1,text,hi\n2,image,a cat\n", [], "no column 'text', only 'id'"),
        ("a.csv", "text\nhello\n", ["--id_column=key"], "no column 'key'"),
        ("a.jsonl", '{"text": "a"}\n{"body": "b"}\n', [], "line 2 has no column 'text'"),
    ],
)
def test_mistakes_leave_the_earlier_output(refused, checkpoint, name, content, flags, message):
    uq_nlp("predict", "--ckpt_path", checkpoint, "--input", write("earlier.txt", "earlier"), "--output=out.jsonl")
    files = ["--input", write(name, content), "--output=out.jsonl"]
    refused(message, "predict", "--ckpt_path", checkpoint, *files, *flags)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "Oslo B-LOC\nis O\n", "--format conll"),
        ("a.tsv", "id\tmessage\n1\tOslo is big\n", "Set --text_column"),
        ("a.conll", "1\tOslo\tB-LOC\n2\tis\tO\n", "numbers the words"),
        ("a.bio", "B-LOC\tOslo\nO\tis\n", "line 1: column 0 holds tags"),
        ("a.txt", "B-LOC Oslo\nO is\n", "--format conll"),
        ("a.txt", "ฉันชอบกินข้าวผัด\n", "a.txt, line 1: .* needs lists of words"),
    ],
)
def test_a_tagger_does_not_guess_where_the_words_are(refused, tagger, name, content, message):
    lenient = ["--max_error=0.9", "--unfamiliar_rate=0"]
    refused(message, "predict", "--ckpt_path", tagger, *lenient, "--input", write(name, content))


@pytest.mark.slow
def test_a_pipe_is_answered_before_it_ends(checkpoint):
    command = [sys.executable, "-m", "uq_nlp", "predict", f"--ckpt_path={checkpoint}", "--chunk_size=1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write("blåbær\n".encode())
        process.stdin.flush()
        assert select.select([process.stdout], [], [], 300)[0]
        assert json.loads(process.stdout.readline())["text"] == "blåbær"
        process.stdout.close()  # As head does.
        process.stdin.write(b"more\n")
        process.stdin.close()
        assert process.stderr.read().startswith(b"On text like the")
        assert process.wait() == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("a.txt", "", "a b\n"),
        ("a.csv", "text\n", "a b\n"),
        ("a.tsv", "id\ttext\n", "1\ta\n"),
        ("a.jsonl", "", '{"text": "a"}\n'),
        ("a.conll", "", "a\nb\n\n"),
    ],
)
def test_reading_takes_no_more_memory_for_more_rows(tagger, name, header, row):
    schema = package.load(tagger).schema

    def peak(rows):
        file = File.at(write(name, header + row * rows))
        tracemalloc.start()
        try:
            assert sum(1 for _ in FORMATS[schema.task].read_inputs(file, NewText(schema.task, schema.labels))) == rows
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(20_000) < peak(2_000) + 50_000


def test_a_chunk_of_long_texts_ends_early(checkpoint, monkeypatch):
    monkeypatch.setattr("uq_nlp.serving.predictor.CHUNK_CHARACTERS", 1000)
    texts = ["pay my fine " * 50] * 5 + ["hi"] * 9
    assert [len(chunk) for chunk in package.load(checkpoint).stream(texts, chunk_size=8)] == [2, 2, 8, 2]


def test_predict_says_what_is_promised_and_for_which_unit(capsys, tagger):
    predict(tagger, write("new.txt", "Oslo is big\n"), "--max_error=0.9")
    assert re.search(
        r"10 calibration rows, .* 95% of entity words.* 90% of the answered entities", capsys.readouterr().err
    )
