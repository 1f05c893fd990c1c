"""Every figure of metrics.json, worked out again from the prediction files with other libraries."""

import json
import re

import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest
from scipy import stats
from seqeval.metrics.sequence_labeling import f1_score, get_entities
from sklearn import metrics

from tests import references
from tests.making import entities, intents, small_lstm, trainer, write
from uq_nlp.callbacks import ResultFiles
from uq_nlp.errors import InputError
from uq_nlp.io.files import whole_file

SCORES = ["max_prob", "softmax_gap", "entropy", "dempster_shafer"]


def labelled_figures(rows, labels, tagging, aggregation):
    probs, target = np.stack(rows.probs), rows.label.map(labels.index).to_numpy()
    rows = rows.assign(loss=-np.log(probs[np.arange(len(rows)), target]), confidence=probs.max(1))
    assert np.allclose(rows.loss, rows.nll)
    assert np.allclose(rows["score/entropy"], stats.entropy(probs, axis=1))
    assert [*rows.prediction] == [labels[index] for index in probs.argmax(1)]
    figures = {
        "accuracy": metrics.accuracy_score(rows.label, rows.prediction),
        "macro_f1": metrics.f1_score(rows.label, rows.prediction, average="macro"),
        "nll": rows.loss.mean(),
        "brier": sum(
            metrics.brier_score_loss(target == label, own, pos_label=True) for label, own in enumerate(probs.T)
        ),
        "ece": references.ece(probs, target, 10),
        "sce": references.classwise(probs, target, 10),
        "ace": references.classwise(probs, target, 10, equal_mass=True),
        "coverage": references.coverage(probs, target, 0.1),
        "width": references.width(probs, target, 0.1),
    }
    sentences = rows.groupby("sentence")
    for name in SCORES:
        column = f"score/{name}"
        figures[f"aurc/{name}"] = references.aurc(rows[column], rows.label != rows.prediction)
        figures[f"sequence_tau/{name}"] = stats.kendalltau(sentences[column].agg(aggregation), sentences.loss.mean())[0]
        if tagging:
            figures[f"token_tau/{name}"] = stats.kendalltau(rows[column], rows.loss)[0]
    return figures | (span_figures([sentence for _, sentence in sentences]) if tagging else {})


def span_figures(sentences):
    found = [
        (one.confidence.iloc[start : end + 1].min(), (kind, start, end) in get_entities([*one.label]))
        for one in sentences
        for kind, start, end in get_entities([*one.prediction])
    ]
    confidence, exact = map(np.array, zip(*found, strict=True))
    return {
        "num_entities": sum(len(get_entities([*one.label])) for one in sentences),
        "span_f1": f1_score([[*one.label] for one in sentences], [[*one.prediction] for one in sentences]),
        "span_ece": references.binned_gap(confidence, exact, 10),
        "span_aurc": references.aurc(-confidence, ~exact),
    }


def answered_entity_figures(sentences):
    found = [
        (not one.abstain.iloc[start : end + 1].any(), (kind, start, end) in get_entities([*one.label]))
        for one in sentences
        for kind, start, end in get_entities([*one.prediction])
    ]
    answered, exact = map(np.array, zip(*found, strict=True))
    true = sum(len(get_entities([*one.label])) for one in sentences)
    return {
        "selective/entity_answered": answered.mean(),
        "selective/entity_error": 1 - exact[answered].mean(),
        "selective/entity_recall": exact[answered].sum() / true,
    }


def class_figures(rows, tagging):
    """Shares of each true class's rows, or of each type's true entities and their words."""
    rows = rows.assign(covered=[label in one for label, one in zip(rows.label, rows.prediction_set, strict=True)])
    if tagging:
        found = [
            (span[0], span in get_entities([*one.prediction]), not one.abstain.iloc[span[1] : span[2] + 1].any())
            for _, one in rows.groupby("sentence")
            for span in get_entities([*one.label])
        ]
        covered = rows[rows.label != "O"].groupby(rows.label.str[2:]).covered.mean()
    else:
        found = zip(rows.label, rows.label == rows.prediction, ~rows.abstain, strict=True)
        covered = rows.groupby("label").covered.mean()
    figures = {} if tagging else {"commonest_share": rows.label.value_counts(normalize=True).max()}
    for label, own in pd.DataFrame(found, columns=["label", "found", "answered"]).groupby("label"):
        figures[f"class/{label}/recall"] = own.found.mean()
        figures[f"class/{label}/coverage"] = covered[label]
        figures[f"class/{label}/answered_wrongly"] = (own.answered & ~own.found).mean()
    return figures


def post_hoc_figures(rows, labels, tagging):
    rows = rows.assign(prediction=rows.calibrated_prediction)
    widths, answered = rows.prediction_set.map(len), rows[~rows.abstain]
    figures = {"conformal/width": widths.mean(), "conformal/empty": (widths == 0).mean()}
    figures["selective/answered"] = len(answered) / len(rows)
    figures["unfamiliar"] = (rows.groupby("sentence").familiarity.first() <= 0.05).mean()
    if not rows.label.count():
        return figures
    covered = pd.Series([label in members for label, members in zip(rows.label, rows.prediction_set, strict=True)])
    figures |= {"conformal/coverage": covered.mean(), "selective/error": (answered.label != answered.prediction).mean()}
    figures |= class_figures(rows, tagging)
    if tagging:
        figures["conformal/sentence_coverage"] = covered.groupby(rows.sentence).all().mean()
        figures["conformal/entity_coverage"] = covered[rows.label != "O"].mean()
        figures |= answered_entity_figures([sentence for _, sentence in rows.groupby("sentence")])
    probs = np.stack(rows.calibrated_probs)
    nll = -np.log(probs[np.arange(len(rows)), rows.label.map(labels.index)])
    scaled = rows.assign(probs=rows.calibrated_probs, nll=nll, **{"score/entropy": stats.entropy(probs, axis=1)})
    kept = re.compile("accuracy|macro_f1|nll|brier|.ce|span_.*")
    scaled_figures = labelled_figures(scaled, labels, tagging, "mean")
    return figures | {f"calibrated/{key}": value for key, value in scaled_figures.items() if kept.fullmatch(key)}


def detection_figures(test, ood, aggregation):
    def by_sentence(rows):
        scores = rows.groupby("sentence")[[f"score/{name}" for name in SCORES]].agg(aggregation)
        return scores.assign(length=rows.text.str.split().str.len().groupby(rows.sentence).sum())

    both = pd.concat([by_sentence(test), by_sentence(ood)])
    is_ood = np.arange(len(both)) > test.sentence.max()
    measures = {"auroc": metrics.roc_auc_score, "aupr": metrics.average_precision_score, "fpr95": references.fpr95}
    return {
        f"{key}/{column.removeprefix('score/')}": measure(is_ood, both[column])
        for key, measure in measures.items()
        for column in both
    }


@pytest.mark.parametrize(("make", "aggregation"), [(intents, "mean"), (entities, "mean"), (entities, "max")])
def test_metrics_json_follows_from_the_predictions(tmp_path, make, aggregation):
    method, data = (
        small_lstm(num_bins=10, alpha=0.1, aggregation=aggregation, max_error=0.9),
        make(batch_size=8, val_size=0.3),
    )
    run = trainer(max_epochs=10, callbacks=[ResultFiles(tmp_path)])
    run.fit(method, datamodule=data)
    run.test(method, datamodule=data, verbose=False)
    tables = {split: pd.read_parquet(f"predictions/{split}.parquet") for split in data.test_splits}
    labels = json.loads(pyarrow.parquet.read_schema("predictions/test.parquet").metadata[b"labels"])
    expected = {"format_version": 1}
    for split, rows in tables.items():
        assert [*rows.text] == [text for segments in data.splits[split]["segments"] for text in segments]
        figures = {"num_sentences": rows.sentence.nunique(), "num_items": len(rows), "num_labelled": rows.label.count()}
        figures |= {"num_unknown_labels": 0, "num_truncated": 0}
        figures |= {f"mean/{name}": rows[f"score/{name}"].mean() for name in SCORES}
        if rows.label.count():
            figures |= labelled_figures(rows, labels, make is entities, aggregation)
        figures |= post_hoc_figures(rows, labels, make is entities)
        if split != "test":
            figures |= detection_figures(tables["test"], rows, aggregation)
        expected |= {f"{split}/{key}": value for key, value in figures.items()}
    written = json.loads((tmp_path / "metrics.json").read_text())
    figures = {key: value for key, value in written.items() if not re.search("settings/|fitted/|/interval/", key)}
    assert figures == pytest.approx(expected)
    for key in (key for key in written if key.endswith("/low")):
        assert written[key] <= written[key[:-4].replace("/interval", "")] <= written[f"{key[:-4]}/high"]
    assert f"{data.test_splits[1]}/interval/auroc/entropy/low" in written
    if make is intents:
        right = int((tables["test"].label == tables["test"].prediction).sum())
        wilson = stats.binomtest(right, len(tables["test"])).proportion_ci(method="wilson")
        assert [written[f"test/interval/accuracy/{end}"] for end in ("low", "high")] == pytest.approx(list(wilson))
    assert [written[f"settings/{name}"] for name in ("num_bins", "alpha", "aggregation")] == [10, 0.1, aggregation]


def test_ids_stay_text_and_undefined_values_are_null(tmp_path):
    file = write("rows.csv", "key,text,label\n007,same,a\n1e3,same,b\n")
    other = write("other.csv", "key,text,label\n1,one,a\n2,two,b\n")
    val = write("val.csv", "key,text,label\n3,three,a\n4,four,b\n")
    data = intents(train_file=other, val_file=val, test_file=file, ood_files=None, id_column="key")
    trainer(callbacks=[ResultFiles(tmp_path)]).test(small_lstm(), datamodule=data, verbose=False)
    assert [*pd.read_parquet("predictions/test.parquet").id] == ["007", "1e3"]
    assert '"test/sequence_tau/entropy": null' in (tmp_path / "metrics.json").read_text()


def test_a_strangers_metrics_json_is_not_replaced(tmp_path):
    write("metrics.json", '{"mine": 1}')
    with pytest.raises(InputError, match="no results of uq_nlp"):
        trainer(callbacks=[ResultFiles(tmp_path)]).test(small_lstm(), datamodule=intents())
    assert (tmp_path / "metrics.json").read_text() == '{"mine": 1}'


def test_a_write_that_fails_leaves_the_old_file_alone(tmp_path):
    path = write("file.txt", "old")

    def fail():
        with whole_file(path) as scratch:
            scratch.write_text("half")
            raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        fail()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
