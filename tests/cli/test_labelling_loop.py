"""``audit``, ``suggest`` and ``monitor``, and the way of suggested rows back into a fit."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.cli.running import SMALL_LSTM, fit, metrics_of, small_flags, uq_nlp
from tests.making import SAMPLES, commands, ready, rows_of, write
from uq_nlp.data import TextClassificationDataModule, TokenClassificationDataModule
from uq_nlp.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
OTHER, TEST = SAMPLES / "intents_out_of_scope.csv", SAMPLES / "intents_test.csv"
WRONG = [3, 100, 200, 300, 400]


def with_wrong_labels():
    rows = rows_of("intents_train.csv").assign(note=lambda rows: [f"n{at}" for at in rows.index])
    for at in WRONG:
        rows.loc[at, "label"] = next(label for label in rows.label if label != rows.label[at])
    return rows


@pytest.mark.slow
def test_audit_makes_folds_over_the_whole_file_and_finds_planted_labels():
    rows = with_wrong_labels()
    rows.loc[len(rows)] = [rows.text[7].upper(), next(one for one in rows.label if one != rows.label[7]), "copy"]
    rows.to_csv("train.csv", index=False)
    data = ["--data=TextClassificationDataModule", "--data.train_file=train.csv"]
    checkpoint = fit(
        "--trainer.max_epochs=10",
        "--model.embedding_size=64",
        "--model.dropout=0.1",
        "--data.batch_size=16",
        "--trainer.logger=false",
        data=data,
    )
    printed = uq_nlp("audit", "--ckpt_path", checkpoint, "--output=doubtful.xlsx")
    found = pd.read_excel("doubtful.xlsx")
    assert sorted(found.row) == list(rows.index)
    assert list(found.note) == list(rows.note[found.row])
    assert found.row[found.row.isin(WRONG)].index.to_series().median() < 30
    assert sorted(found.row[found.copies_say.notna()]) == [7, 420]
    assert "2 rows have a copy with another label" in printed


def test_audit_takes_the_runs_own_outputs_only_for_the_same_rows(backbones, capsys):
    with_wrong_labels().to_csv("train.csv", index=False)
    checkpoint = fit(
        "--trainer.logger=false",
        model=small_flags("FrozenTransformer", backbones["bert"]),
        data=["--data.train_file=train.csv"],
    )
    capsys.readouterr()
    uq_nlp("audit", "--ckpt_path", checkpoint, "--output=first.csv")
    assert "five folds" not in capsys.readouterr().err
    stored, found = pd.read_parquet(checkpoint.parents[1] / "out_of_fold.parquet"), pd.read_csv("first.csv")
    assert list(found.sort_values("row").model_label) == list(stored.prediction)
    rows_of("intents_train.csv").to_csv("train.csv", index=False)
    uq_nlp("audit", "--ckpt_path", checkpoint, "--output=second.csv")
    assert "five folds" in capsys.readouterr().err
    assert list(pd.read_csv("second.csv").sort_values("row").given) == list(rows_of("intents_train.csv").label)


def test_audit_points_at_a_tagged_span(backbones):
    lines = (SAMPLES / "entities_train.conll").read_text("utf-8").split("\n")
    checkpoint = fit(
        "--trainer.logger=false",
        model=small_flags("FrozenTransformer", backbones["bert"]),
        data=[f"--data.train_file={SAMPLES / 'entities_train.conll'}"],
    )
    uq_nlp("audit", "--ckpt_path", checkpoint, "--output=doubtful.jsonl")
    for one in pd.read_json("doubtful.jsonl", lines=True, dtype=False).itertuples():
        assert lines[int(one.place.split()[1]) - 1].split() == [one.span.split()[0], one.given.split()[0]]


@pytest.mark.parametrize("ending", [".csv", ".xlsx", ".jsonl", ".parquet"])
def test_suggested_rows_come_back_to_train_and_never_calibrate_or_test(checkpoint, refused, ending):
    fresh = rows_of("intents_test.csv").assign(text=lambda rows: "=" + rows.text)
    pd.concat([rows_of("intents_train.csv"), fresh, fresh]).rename(columns={"label": "truth"}).to_csv(
        "pool.csv", index=False
    )
    train, picks = SAMPLES / "intents_train.csv", f"picks{ending}"
    flags = [
        "suggest",
        "--ckpt_path",
        checkpoint,
        "--input=pool.csv",
        "--count=30",
        f"--output={picks}",
        "--labelled",
        train,
    ]
    uq_nlp(*flags)
    refused("may hold your work", *flags)
    kind, reading, writing = {".csv": ("csv", {}, {}), ".xlsx": ("excel", {}, {}), ".parquet": ("parquet", {}, {})}.get(
        ending, ("json", {"lines": True}, {"lines": True, "orient": "records"})
    )
    table = getattr(pd, f"read_{kind}")(picks, **reading)
    assert list(table.columns) == ["text", "truth", "row", "suggested_by", "margin", "label"]
    assert (len(set(table.text)), table.label.isna().all(), table.row.min() >= 420) == (30, True, True)
    assert table.margin.is_monotonic_increasing
    if ending == ".xlsx":  # pandas would save its texts as formulas.
        table["text"] = "'" + table.text
    getattr(table.assign(label=table.truth), f"to_{kind}")(picks, index=False, **writing)
    texts = {fresh.text[(row - 420) % len(fresh)] for row in table.row}
    first, both = (ready(TextClassificationDataModule(files, tokenizer="train")) for files in (train, [train, picks]))
    assert {text for [text] in both.splits["train"]["segments"][:]} >= texts
    assert all(both.splits[name][:] == first.splits[name][:] for name in ("val", "calibration", "test"))
    folded = ready(TextClassificationDataModule([train, picks], tokenizer="train", folds=3))
    for fold in folded.training_folds():
        assert fold.held_out.max() < 420
        assert set(fold.train) >= set(range(420, 450))
    assert list(ready(TextClassificationDataModule(picks, tokenizer="train")).splits) == ["train"]
    with pytest.raises(InputError, match="only 30 rows that a model picked"):
        ready(TextClassificationDataModule(train, picks, tokenizer="train"))


@pytest.mark.parametrize("ending", [".csv", ".jsonl"])
def test_a_taggers_picks_come_back_beside_a_conll_file(tagger, ending):
    write("pool.txt", "@Anna flew to Oslo\nWe met at Acme today\n")
    uq_nlp(
        "suggest",
        "--ckpt_path",
        tagger,
        "--input=pool.txt",
        f"--output=picks{ending}",
        "--unfamiliar_rate=0",
        "--max_error=null",
    )
    text = Path(f"picks{ending}").read_bytes().decode()
    write(f"picks{ending}", text.replace(",\r\n", ",O\r\n").replace("null", '"O"'))
    data = ready(
        TokenClassificationDataModule(
            [SAMPLES / "entities_train.conll", f"picks{ending}"], label_column=1, tokenizer="train"
        )
    )
    rows = data.splits["train"].filter(lambda row: row["origin"] == "picked")[:]
    assert sorted(rows["segments"]) == [["@Anna", "flew", "to", "Oslo"], ["We", "met", "at", "Acme", "today"]]
    assert {tag for tags in rows["labels"] for tag in tags} == {"O"}


def test_monitor_finds_drift_and_checks_the_labelled_rows(checkpoint, refused):
    rows = rows_of("intents_test.csv")
    rows.assign(label=rows.label.str.upper().where(rows.index % 2 == 0)).to_csv("usual.csv")
    uq_nlp("monitor", "--ckpt_path", checkpoint, "--input=usual.csv", "--output=out", "--fail_on_drift", "--level=0.01")
    found, metrics = json.loads(Path("out/monitor.json").read_text()), metrics_of(checkpoint, "--trainer.logger=false")
    assert found["unfamiliar"] == pytest.approx(metrics["test/unfamiliar"])
    tested = pd.read_parquet("run/predictions/test.parquet")[::2]
    assert found["labelled"]["accuracy"]["value"] == pytest.approx((tested.label == tested.prediction).mean())
    pd.DataFrame({"text": [f"{'zq ' * at}?" for at in range(60)]}).to_csv("strange.csv")
    with pytest.raises(SystemExit, match="3"):
        uq_nlp(
            "monitor",
            "--ckpt_path",
            checkpoint,
            "--input=strange.csv",
            "--unfamiliar_rate=0.8",
            "--output=out",
            "--fail_on_drift",
        )
    strangest = pd.read_csv("out/unfamiliar.csv")
    assert list(strangest.text) == list(pd.read_csv("strange.csv").text[strangest.row])
    assert strangest.ood_score.is_monotonic_decreasing
    write("out/monitor.json", "mine")
    refused("did not write it", "monitor", "--ckpt_path", checkpoint, "--input", OTHER, "--output=out")


def test_monitor_reads_a_taggers_labels(tagger):
    uq_nlp("monitor", "--ckpt_path", tagger, "--input", SAMPLES / "entities_test.conll", "--output=out")
    checks, metrics = (
        json.loads(Path("out/monitor.json").read_text())["labelled"],
        metrics_of(tagger, "--trainer.logger=false", output="tested"),
    )
    assert checks["span_f1"]["value"] == pytest.approx(metrics["test/calibrated/span_f1"])
    assert checks["coverage"]["value"] == pytest.approx(metrics["test/conformal/entity_coverage"])


@pytest.mark.slow
def test_the_page_on_the_labelling_loop(checkpoint):
    shutil.move("run", "RUN")
    metrics_of(Path("RUN/checkpoints/best.ckpt"), "--trainer.logger=false")
    table = pd.read_parquet("RUN/predictions/test.parquet")
    table = table[["text", "label"]].join(pd.DataFrame(list(table.probs), columns=sorted(set(table.label))))
    table[::2].to_csv("calibration.csv", index=False), table[1::2].to_csv("probabilities.csv", index=False)
    uq_nlp("evaluate", "--test=probabilities.csv", "--calibration=calibration.csv", "--output=other")
    (
        shutil.copy(SAMPLES / "intents_train.csv", "train.csv"),
        shutil.copy(OTHER, "pool.csv"),
        shutil.copy(TEST, "march.csv"),
    )
    for command, *args in commands("docs/labelling.md"):
        if command == "fit":
            pd.read_csv("to_label.csv").assign(label="other").to_csv("to_label.csv")
            assert "other" in uq_nlp(
                "predict", "--ckpt_path", fit(*args, model=SMALL_LSTM, data=[]), "--input=pool.csv"
            )
        elif "doubtful.csv" not in args:  # Its five fits have a test of their own.
            uq_nlp(command, *args)
    found = pd.read_csv("doubtful_too.csv")
    assert list(found.sort_values("row").given_probability) == pytest.approx(
        [row[row.label] for _, row in table[1::2].iterrows()]
    )
    assert len(pd.read_csv("picks.csv")) > 40


def test_a_skipped_suggestion_is_left_out_and_a_half_done_one_refused():
    lines = ["sentence_id,suggested_by,word,label", "1,margin,a,", "1,margin,b,", "2,margin,c,O", "2,margin,d,B-LOC"]
    with pytest.warns(UserWarning, match="1 rows of .* have no label"):
        [row] = TokenClassificationDataModule(write("picks.csv", "\n".join(lines))).given_rows("train")
    assert row.segments == ["c", "d"]
    with pytest.raises(InputError, match="line 3: a label is missing"):
        TokenClassificationDataModule(write("picks.csv", "\n".join(lines).replace("a,", "a,O"))).given_rows("train")
    with pytest.raises(InputError, match="is UTF-8, and not cp1252"):
        TextClassificationDataModule(write("picks.csv", "text,label\na,b", "utf-8-sig"), encoding="cp1252").given_rows(
            "train"
        )


@pytest.mark.parametrize("mark", ["SUGGESTED_BY", "Suggested_by", "suggested_by "])
def test_suggested_rows_are_known_however_their_column_is_spelt(mark):
    files = [
        (TextClassificationDataModule, write("picks.csv", f"text,{mark},label\n'=a,margin,x\nb,margin,")),
        (TextClassificationDataModule, write("picks.jsonl", json.dumps({"text": "=a", mark: "margin", "label": "x"}))),
        (TokenClassificationDataModule, write("words.csv", f"sentence_id,{mark},word,label\n1,margin,'=a,O")),
    ]
    for module, file in files:
        assert [(row.segments, row.origin) for row in module(file).given_rows("train")] == [(["=a"], "picked")]


def test_monitor_says_when_it_finds_no_labels_and_takes_another_column(checkpoint):
    rows_of("intents_test.csv").rename(columns={"label": "checked"}).to_csv("new.csv")
    flags = ["monitor", "--ckpt_path", checkpoint, "--input=new.csv"]
    assert "No row has a person's label" in uq_nlp(*flags)
    assert "On the 130 labelled rows" in uq_nlp(*flags, "--label_column=checked")
