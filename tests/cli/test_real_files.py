"""The commands on our own output, on near copies, on a rare class, and on files that hold a person's work."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import uq_nlp as package
from tests.cli.running import fit, metrics_of, printed_checkpoint, small_flags, uq_nlp
from tests.making import SAMPLES, rows_of, write

pytestmark = pytest.mark.filterwarnings("always::uq_nlp.errors.DataWarning")
TEST, QUIET = SAMPLES / "intents_test.csv", "--trainer.logger=false"
ONLY_TRAINING = f"--labelled={SAMPLES / 'intents_train.csv'}"


@pytest.fixture
def frozen(backbones):
    """Fits a tiny frozen model to some rows, and gives what was printed."""

    def run(rows, *flags):
        pd.DataFrame(rows).to_csv("train.csv", index=False)
        model = small_flags("FrozenTransformer", backbones["bert"])
        return uq_nlp("fit", *model, "--data.train_file=train.csv", QUIET, "--output=own", *flags)

    return run


OWN = Path("own/checkpoints/best.ckpt")


def findings(checkpoint, path, *flags):
    printed = uq_nlp("monitor", "--ckpt_path", checkpoint, "--input", path, "--output=watched", *flags)
    return json.loads(Path("watched/monitor.json").read_text()), printed


def page_sentences(folder):
    return re.findall("<li>(.*)</li>", Path(folder, "report.html").read_text("utf-8"))


def test_our_own_answers_are_never_true_labels(checkpoint, refused):
    for name in ("log.jsonl", "answers.csv"):
        uq_nlp("predict", "--ckpt_path", checkpoint, "--input", TEST, "--output", name)
    found, printed = findings(checkpoint, "log.jsonl")
    assert (found["num_rows"], found["labelled"]) == (130, None)
    assert "No row has a person's label" in printed
    assert findings(checkpoint, "answers.csv")[0]["labelled"]["accuracy"]["value"] < 1
    assert findings(checkpoint, "answers.csv", "--label_column=prediction")[0]["labelled"] is None
    own = ["--ckpt_path", checkpoint, "--output=new"]
    refused("own answers", "calibrate", *own, "--data.val_file=log.jsonl")
    refused("own answers", "test", *own, "--data.test_file=log.jsonl")
    refused("own answers", "calibrate", *own, "--data.val_file=answers.csv", "--data.label_column=prediction")
    metrics_of(checkpoint, QUIET)
    refused("own answers", "evaluate", "--test=run/predictions/test.parquet", "--label_column=prediction")
    uq_nlp("predict", "--ckpt_path", checkpoint, "--input=log.jsonl", "--output=again.csv")
    assert findings(checkpoint, "again.csv")[0]["labelled"] is None
    uq_nlp("suggest", "--ckpt_path", checkpoint, "--input=log.jsonl", "--count=5", "--output=picks.csv", ONLY_TRAINING)
    assert list(pd.read_csv("picks.csv").columns) == ["text", "row", "suggested_by", "margin", "label"]


def test_monitor_reads_a_taggers_log(tagger):
    uq_nlp("predict", "--ckpt_path", tagger, "--input", SAMPLES / "entities_test.conll", "--output=log.jsonl")
    found, _ = findings(tagger, "log.jsonl")
    assert (found["num_rows"], found["labelled"]) == (len(Path("log.jsonl").read_text().splitlines()), None)


def test_a_fit_on_names_alone_promises_nothing_until_it_is_calibrated(frozen):
    labels = sorted(set(rows_of("intents_train.csv").label))
    printed = frozen({"text": [label.replace("_", " ") for label in labels], "label": labels}, "--model.max_error=0.9")
    assert "It promises nothing" in printed
    assert "accuracy" not in printed
    [answer] = package.load(OWN, "cpu").predict(["opening hours"])
    assert (sorted(answer["prediction_set"]), answer["abstain"]) == (labels, True)
    assert metrics_of(OWN, QUIET, f"--data.test_file={TEST}")["fitted/guarantee"] == "none"
    rows_of("intents_test.csv").query("text.str.len() > 20").to_csv("val.csv", index=False)
    again = printed_checkpoint(uq_nlp("calibrate", "--ckpt_path", OWN, "--data.val_file=val.csv", "--output=again"))
    assert package.load(again, "cpu").calibrator.guarantee == "exact"


def test_a_method_that_trains_does_so_on_cheap_rows_alone():
    checkpoint = fit(QUIET, data=[f"--data.cheap_file={SAMPLES / 'intents_train.csv'}"])
    assert package.load(checkpoint, "cpu").calibrator.guarantee == "none"


def test_near_copies_share_a_fold_and_weigh_as_one_row(frozen):
    rows = rows_of("intents_train.csv")[::5]
    rows["label"] = np.random.default_rng(0).choice(["a", "b"], len(rows))
    frozen(rows)
    alone = pd.read_parquet("own/out_of_fold.parquet")
    weight = torch.load(OWN)["state_dict"]["head.weight"]
    shutil.rmtree("own")
    frozen(pd.concat([rows, rows.assign(text=rows.text + "."), rows.assign(text=rows.text + "?")]))
    with_copies = pd.read_parquet("own/out_of_fold.parquet")
    folds = [dict(zip(one.text.str.rstrip(".?"), one.fold, strict=True)) for one in (alone, with_copies)]
    assert (len(with_copies), folds[1]) == (len(alone), folds[0])
    assert (with_copies.label == with_copies.prediction).mean() < 0.7
    shutil.rmtree("own")
    frozen(pd.concat([rows, rows[:30], rows[:30]]))
    torch.testing.assert_close(torch.load(OWN)["state_dict"]["head.weight"], weight, atol=0.02, rtol=0)


def test_calibrate_refuses_training_rows_in_disguise_and_leaves_out_near_ones(checkpoint, refused, capsys):
    train = rows_of("intents_train.csv")
    train.assign(text=train.text + " !").to_csv("disguised.csv", index=False)
    own = ["calibrate", "--ckpt_path", checkpoint, "--output=new"]
    refused("The model trained on 357 of the 420", *own, "--data.val_file=disguised.csv")
    longest = train.loc[train.text.str.len().nlargest(20).index]
    pd.concat([rows_of("intents_test.csv"), longest.assign(text=longest.text + "s")]).to_csv("mixed.csv", index=False)
    uq_nlp(*own, "--data.val_file=mixed.csv")
    left_out = re.search(r"(\d+) of the 150 validation rows are training rows or near copies", capsys.readouterr().err)
    assert 10 < int(left_out[1]) <= 20


def test_a_checkpoint_keeps_its_rows_when_the_file_grows_and_the_rules_change(monkeypatch):
    rows = rows_of("intents_train.csv")
    rows.to_csv("train.csv", index=False)
    checkpoint = fit(QUIET, data=["--data.train_file=train.csv"])
    first = metrics_of(checkpoint, QUIET, output="first")
    pd.concat([rows, rows_of("intents_test.csv")]).to_csv("train.csv", index=False)
    monkeypatch.delattr("uq_nlp.data.splitter.hold_out")
    assert metrics_of(checkpoint, QUIET, output="second") == first
    assert "accuracy" in uq_nlp("validate", "--ckpt_path", checkpoint)


def test_a_rare_class_is_protected_and_shown(frozen):
    rows = pd.concat([rows_of("intents_train.csv"), rows_of("intents_test.csv")])
    rows["label"] = np.where(rows.label == rows.label.iloc[0], "include", "exclude")
    printed = frozen(rows, "--model.max_error=0.05")
    assert re.search(r"class +true +recall +coverage +answered_wrongly\n.*\ninclude +55 ", printed)
    assert "The commonest class, 'exclude', has the share 0.9000" in printed
    metrics, table = metrics_of(OWN, QUIET), pd.read_parquet("own/predictions/out_of_fold.parquet")
    rare = table[table.label == "include"]
    assert {
        name: metrics[f"out_of_fold/class/include/{name}"] for name in ("recall", "coverage", "answered_wrongly")
    } == {
        "recall": pytest.approx((rare.calibrated_prediction == "include").mean()),
        "coverage": pytest.approx(np.mean(["include" in own for own in rare.prediction_set])),
        "answered_wrongly": pytest.approx(((rare.calibrated_prediction != "include") & ~rare.abstain).mean()),
    }
    assert metrics["out_of_fold/class/include/recall"] < 0.5 < 0.85 < metrics["out_of_fold/class/include/coverage"]
    assert metrics["out_of_fold/commonest_share"] == pytest.approx(0.9)
    assert "no clear gain" not in page_sentences("own")[0]
    [on_rare] = [sentence for sentence in page_sentences("own") if "Of the 55 texts that are not" in sentence]
    assert f"It takes {((rare.calibrated_prediction != 'include') & rare.abstain).sum()} more for" in on_rare


def test_the_page_opens_with_an_accuracy_that_is_no_better_than_the_commonest_class(frozen):
    rows = rows_of("intents_train.csv")
    frozen(rows.assign(label=np.where(np.arange(len(rows)) % 10, "exclude", "include")))
    metrics_of(OWN, QUIET)
    assert "no clear gain on always answering" in page_sentences("own")[0]


@pytest.mark.slow
def test_min_recall_holds_in_predict_decide_and_an_export(checkpoint):
    label = rows_of("intents_test.csv").label[0]
    flag = "--min_recall=" + json.dumps({label: 0.2})
    uq_nlp("export", "--ckpt_path", checkpoint, "--output=served", flag)
    cut = package.load("served").calibrator.thresholds.recall_cuts[0].probability
    for name, source in (("first", [checkpoint, flag]), ("second", ["served"])):
        uq_nlp("predict", "--ckpt_path", *source, "--input", TEST, f"--output={name}.csv")
    first, second = pd.read_csv("first.csv"), pd.read_csv("second.csv")
    assert list(first.prediction) == list(second.prediction)
    assert first.confidence[first.prediction == label].min() >= cut
    rare = np.arange(1, 101) / 1000
    table = pd.DataFrame({"label": ["b"] * 100 + ["a"] * 400, "b": [*rare, *[0.0005] * 400]}).eval("a = 1 - b")
    package.evaluate(table[::-1], calibration=table, output="other", min_recall={"b": 0.8})
    table.to_csv("new.csv", index=False)
    uq_nlp("decide", "--calibrator=other/calibrator.json", "--input=new.csv", "--output=decided.csv")
    found = pd.read_csv("decided.csv").prediction == "b"
    assert 0.8 <= found[:100].mean() < 1
    assert not found[100:].any()


def test_min_recall_is_refused_before_any_training(refused):
    data = f"--data.train_file={SAMPLES / 'intents_train.csv'}"
    refused("min_recall names 'nope'", "fit", "--model=LSTM", data, '--model.min_recall={"nope": 0.9}')


def test_the_figures_allow_for_classes_that_the_file_lacks(frozen):
    rows = rows_of("intents_train.csv")[::4].reset_index(drop=True)
    rows.loc[:20, "label"] = [f"class_{letter}" for letter in "abcdefghijklmnopqrstu"]
    assert "About 20% of new texts will be of a class that the model lacks" in frozen(rows)
    metrics = metrics_of(OWN, QUIET)
    assert (metrics["fitted/unseen_share"], metrics["fitted/promised_coverage"]) == pytest.approx((0.2, 0.76))
    assert metrics["out_of_fold/conformal/coverage"] <= 0.8
    shutil.copy("own/report.html", "first.html")
    uq_nlp("report", "own")
    assert Path("own/report.html").read_text() == Path("first.html").read_text()


def test_under_max_error_half_of_the_picks_are_random_and_calibrate(checkpoint, frozen):
    rows_of("intents_test.csv").rename(columns={"label": "truth"}).to_csv("pool.csv", index=False)
    uq_nlp(
        "suggest",
        "--ckpt_path",
        checkpoint,
        "--input=pool.csv",
        "--count=40",
        "--max_error=0.1",
        "--output=picks.csv",
        ONLY_TRAINING,
    )
    picks = pd.read_csv("picks.csv")
    assert list(picks.suggested_by) == ["margin", "random"] * 20
    assert picks.row.is_unique
    assert picks.margin[1::2].mean() > picks.margin[::2].mean()
    picks.assign(label=picks.truth).to_csv("picks.csv", index=False)
    frozen(rows_of("intents_train.csv")[::4], "--data.train_file=[train.csv, picks.csv]")
    calibrated = set(pd.read_parquet("own/out_of_fold.parquet").text)
    assert calibrated & set(picks.text) == set(picks.text[1::2])


@pytest.mark.slow
def test_monitor_leaves_out_the_training_rows(checkpoint, refused):
    train = rows_of("intents_train.csv")
    found, printed = findings(checkpoint, SAMPLES / "intents_train.csv")
    assert (found["num_trained_on"], found["num_rows"], found["labelled"]["num_rows"]) == (357, 63, 63)
    assert "357 rows are left out" in printed
    uq_nlp("export", "--ckpt_path", checkpoint, "--output=served")
    train.assign(text=train.text.str.upper() + "!").to_csv("loud.csv", index=False)
    assert "The training rows are not at hand" in findings("served", "loud.csv")[1]
    flags = ["--ckpt_path=served", "--input=loud.csv", "--train_file", SAMPLES / "intents_train.csv"]
    refused("trained on all the 420", "monitor", *flags)


@pytest.mark.parametrize(
    ("extra", "alarms"),
    [
        ([f"Error 502: bad gateway (request {at})" for at in range(400)], ["repeated"]),
        (["hello"] * 30, []),
        ([""] * 400, ["empty"]),
        ([""] * 3, []),
    ],
    ids=["outage", "greetings", "mostly empty", "a few empty"],
)
def test_monitor_sees_an_outage(checkpoint, extra, alarms):
    texts = [*rows_of("intents_test.csv").text, *extra]
    pd.DataFrame({"id": range(len(texts)), "text": texts}).to_csv("new.csv", index=False)
    found, printed = findings(checkpoint, "new.csv", "--level=0.01")
    outages = [alarm for alarm in found["alarms"] if alarm in ("repeated", "empty")]
    assert (outages, found["drift"], found["num_empty"]) == (alarms, bool(alarms), extra.count(""))
    assert printed.startswith("Alarm: 400 of the 530 rows") == bool(alarms)
    assert ("one text, 'Error 502: bad gateway" in printed) == (alarms == ["repeated"])


def test_monitor_takes_groups_with_a_calibrator_and_insists_on_them(refused):
    random = np.random.default_rng(0)

    def table(groups):
        first = np.repeat(random.random(groups), 30)
        return pd.DataFrame({"label": np.where(first > 0.5, "a", "b"), "a": first, "b": 1 - first}).assign(
            thread=np.arange(30 * groups) // 30
        )

    package.evaluate(table(5), calibration=table(200), output="other", group_column="thread")
    alarms = [
        [
            package.monitor(input=new, calibrator="other/calibrator.json", **option).findings["drift"]
            for new, option in ((rows, {}), (rows.drop(columns="thread"), {"group_column": None}))
        ]
        for rows in (table(6) for _ in range(12))
    ]
    grouped, ungrouped = np.sum(alarms, 0)
    assert grouped <= 2 < ungrouped
    table(6).drop(columns="thread").to_csv("new.csv", index=False)
    refused("no column 'thread'", "monitor", "--calibrator=other/calibrator.json", "--input=new.csv")
    refused("no column 'thread'", "evaluate", "--test=new.csv", "--group_column=thread")


def test_labels_typed_into_the_unfamiliar_rows_stay(checkpoint):
    flags = [SAMPLES / "intents_out_of_scope.csv", "--unfamiliar_rate=0.5"]
    findings(checkpoint, *flags), findings(checkpoint, *flags)
    assert sorted(path.name for path in Path("watched").iterdir()) == ["monitor.json", "unfamiliar.csv"]
    pd.read_csv("watched/unfamiliar.csv").assign(label="other").to_csv("watched/unfamiliar.csv", index=False)
    findings(checkpoint, *flags)
    assert "unfamiliar_2.csv" in findings(checkpoint, *flags)[1]
    assert set(pd.read_csv("watched/unfamiliar.csv").label) == {"other"}
    rows = package.data.TextClassificationDataModule("watched/unfamiliar.csv").given_rows("train")
    assert {row.origin for row in rows} == {"picked"}


def test_every_command_says_that_texts_were_cut(frozen, capsys):
    frozen(rows_of("intents_train.csv")[::4], "--model.max_tokens=4")
    assert re.search(r"In out_of_fold, 10\d items are longer", uq_nlp("test", "--ckpt_path", OWN, QUIET))
    assert any("are longer than the model reads" in sentence for sentence in page_sentences("own"))
    for command in (["predict"], ["suggest", "--output=picks.csv"], ["monitor"]):
        capsys.readouterr()
        uq_nlp(*command, "--ckpt_path", OWN, "--input", TEST)
        assert re.search(r"1[23]\d texts are longer than max_tokens \(4\)", capsys.readouterr().err)


def test_the_page_has_the_flags_auroc_and_opens_with_a_broken_promise(checkpoint):
    rows = rows_of("intents_test.csv")
    rows.assign(label=np.roll(rows.label, 60)).to_csv("other.csv", index=False)
    metrics = metrics_of(checkpoint, QUIET, "--data.test_file=other.csv", "--model.conformal_alpha=0.2")
    page = Path("run/report.html").read_text("utf-8")
    assert re.search(f"AUROC by dempster_shafer.*{metrics['other/auroc/dempster_shafer']:.3f}", page)
    assert page_sentences("run")[0].startswith("Its prediction sets fall short of their promise")


@pytest.mark.parametrize("ending", [".csv", ".xlsx", ".parquet", ".jsonl"])
def test_predict_replaces_only_its_own_unlabelled_output(checkpoint, refused, ending):
    kind, options = {".csv": "csv", ".xlsx": "excel", ".parquet": "parquet", ".jsonl": "json"}[ending], {"index": False}
    lines = {"orient": "records", "lines": True} if kind == "json" else {}
    name = f"out{ending}"
    new = rows_of("intents_test.csv")[:5].assign(label=["a", None, None, None, None], channel="mail")
    new.to_csv("new.csv", index=False)
    command = ["predict", "--ckpt_path", checkpoint, "--input=new.csv", "--output", name]
    uq_nlp(*command), uq_nlp(*command)
    own = getattr(pd, f"read_{kind}")(name, **lines)
    answer = "label" if kind == "json" else "prediction"
    changed = [new, own.assign(checked="a"), own.assign(**{answer: "mine"})]
    if kind != "json":
        changed += [own.assign(label="a"), pd.concat([own.text.rename("truth"), own], axis=1)]
    for table in changed:
        getattr(table, f"to_{kind}")(name, **options, **lines)
        refused("--output would replace", *command)


@pytest.mark.slow
def test_predict_keeps_any_other_file(checkpoint, refused):
    uq_nlp("export", "--ckpt_path", checkpoint, "--output=served")
    metrics_of(checkpoint, QUIET)
    shutil.copy(SAMPLES / "intents_train.csv", "train.csv")
    shutil.copy(SAMPLES / "entities_train.conll", "notes.txt")
    write("sheet.csv", "text,row,suggested_by,margin,label\nhello,0,margin,0.1,a\n")
    for name in ("train.csv", "notes.txt", "sheet.csv", "run/predictions/test.parquet", "run/metrics.json"):
        refused("--output would replace", "predict", "--ckpt_path=served", "--input", TEST, "--output", name)


def test_a_recall_cut_is_no_drift_and_leaves_the_likeliest_label_in_the_table(checkpoint):
    flags = ["""--min_recall={"pay_fine": 0.3}""", "--max_error_confidence=0.6"]
    plain, cut = (findings(checkpoint, TEST, *own)[0] for own in ([], flags))
    assert (cut["p_values"], cut["classes"]) == (plain["p_values"], plain["classes"])
    calibrator = package.load(checkpoint, "cpu").calibrator
    lowest = calibrator.items.gold.prob[calibrator.items.target == calibrator.labels.index("pay_fine")].min()
    table = package.predict(checkpoint, TEST, min_recall={"pay_fine": 0.3}, max_error_confidence=0.6).table
    moved = table[table.probability_2 > table.confidence]
    assert set(moved.prediction) == {"pay_fine"}
    assert moved.confidence.min() >= lowest
    assert not (table.prediction == table.alternative_2).any()


def test_predict_keeps_a_column_that_was_empty_in_the_input_and_is_filled_in_the_output(checkpoint, refused):
    pd.DataFrame({"text": ["hello", "renew my books"], "verdict": ""}).to_csv("new.csv", index=False)
    flags = ["predict", "--ckpt_path", checkpoint, "--input=new.csv", "--output=out.csv"]
    uq_nlp(*flags)
    uq_nlp(*flags)
    pd.read_csv("out.csv").assign(verdict="fine").to_csv("out.csv", index=False)
    refused("where the input has none: 'verdict'", *flags)
