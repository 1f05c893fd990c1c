"""Data sets, held-out classes, and the corpora as a user's own files."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import chain
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pandas as pd
import pytest
import torch
from datasets import ClassLabel, Dataset, DatasetDict, Features, List, Value

from tests.cli.running import INTENTS, fit, metrics_of, uq_nlp_process
from tests.making import SAMPLES, entities, intents, ready, small_lstm, trainer, write
from tests.references import auroc_of
from uq_nlp.callbacks import BestCheckpoint
from uq_nlp.data import (
    ClincPlusDataModule,
    DanPlusDataModule,
    FinnishUDDataModule,
    TextClassificationDataModule,
    TokenClassificationDataModule,
)
from uq_nlp.data.overlap import text_keys
from uq_nlp.errors import InputError

COMMIT = "0" * 40


def sample(name):
    return Dataset.from_pandas(pd.read_csv(SAMPLES / f"intents_{name}.csv"))


def rows_of(datamodule):
    return {name: (split["segments"][:], split["labels"][:]) for name, split in datamodule.splits.items()}


def labels_in(split):
    return set(chain(*split["labels"]))


@pytest.fixture
def parts():
    train, test = (sample(name).class_encode_column("label") for name in ("train", "test"))
    return DatasetDict(train=train.with_format("torch"), test=test, oos=sample("out_of_scope"))


@pytest.mark.parametrize("saved", [False, True])
def test_a_data_set_gives_the_rows_of_its_files(parts, saved):
    parts.save_to_disk("saved")
    data = TextClassificationDataModule(
        dataset="saved" if saved else parts, dataset_splits={"other": "oos"}, tokenizer="train"
    )
    assert rows_of(ready(data)) == rows_of(ready(intents()))


def test_a_folder_of_csv_files_is_read_as_the_files_are():
    labels = ["007", "1.1", "1.10", "None"]
    Path("folder").mkdir()
    for split in ("train", "test"):
        write(f"folder/{split}.csv", "text;label\n" + "".join(f"{split} {at};{labels[at % 4]}\n" for at in range(40)))
    folder = ready(TextClassificationDataModule(dataset="folder", tokenizer="train"))
    files = ready(TextClassificationDataModule("folder/train.csv", test_file="folder/test.csv", tokenizer="train"))
    assert (folder.labels, rows_of(folder)) == (labels, rows_of(files))


def test_one_data_set_of_word_lists_is_enough_and_stays_out_of_the_checkpoint():
    features = Features(tokens=List(Value("string")), ner_tags=List(ClassLabel(names=["O", "B-LOC"])))
    rows = Dataset.from_dict({"tokens": [["in", f"town{n}"] for n in range(40)], "ner_tags": [[0, 1]] * 40}, features)
    data = TokenClassificationDataModule(dataset=rows, label_column="ner_tags", tokenizer="train")
    trainer(callbacks=[BestCheckpoint(".")]).fit(small_lstm(), datamodule=data)
    assert (data.labels, data.splits["test"]["labels"][:]) == (["B-LOC", "O"], [["O", "B-LOC"]] * 6)
    assert torch.load("best.ckpt", weights_only=True)["uq_nlp"]["config"]["data"]["init_args"]["dataset"] is None


def test_a_split_serves_one_use_and_hidden_test_labels_are_named(parts):
    hidden = parts["test"].map(lambda _: {"label": -1})
    glue = DatasetDict(train=parts["train"], validation=parts["test"], test=hidden)
    with pytest.raises(InputError, match="No row of The data set, split 'test' has a label"):
        ready(TextClassificationDataModule(dataset=glue, tokenizer="train"))
    data = ready(TextClassificationDataModule(dataset=glue, dataset_splits={"test": "validation"}, tokenizer="train"))
    assert rows_of(data) == rows_of(ready(intents(ood_files=None)))
    with pytest.raises(InputError, match="no split 'dev', only 'train', 'validation', 'test'"):
        ready(TextClassificationDataModule(dataset=glue, dataset_splits={"val": "dev"}, tokenizer="train"))


class Hub(BaseHTTPRequestHandler):
    """As much of the Hub as it takes to serve the data set library/intents."""

    def do_GET(self):
        path, files = unquote(urlsplit(self.path).path), self.server.files
        listing = [
            {"type": "file", "path": name, "size": len(content), "oid": COMMIT} for name, content in files.items()
        ]
        body = None
        if "/resolve/" in path:
            body = files.get(path.rsplit("/", 1)[1])
        elif path.endswith(("/tree/main", f"/tree/{COMMIT}")) or "/paths-info/" in path:
            asked = unquote(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode())
            body = json.dumps([one for one in listing if not asked or one["path"] in asked]).encode()
        elif path.startswith("/api/datasets/library/intents") and "/tree/" not in path:
            siblings = [{"rfilename": name} for name in files]
            body = json.dumps({"id": "library/intents", "sha": COMMIT, "siblings": siblings}).encode()
        self.send_response(404 if body is None else 200)
        headers = {"X-Error-Code": "EntryNotFound"} if body is None else {"ETag": hashlib.sha256(body).hexdigest()}
        for name, value in (headers | {"Content-Length": len(body or b""), "X-Repo-Commit": COMMIT}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body or b"")

    do_HEAD = do_POST = do_GET

    def log_message(self, *args):
        pass


@pytest.mark.slow
def test_a_data_set_by_its_name_on_the_hub(tmp_path):
    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.files = {f"{split}.csv": (SAMPLES / f"intents_{split}.csv").read_bytes() for split in ("train", "test")}
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        # datasets also asks a subdomain of the endpoint, which for localhost is the same machine.
        environment = {"HF_ENDPOINT": f"http://localhost:{hub.server_port}", "HF_HOME": str(tmp_path / "cache")}
        environment |= {"no_proxy": "localhost", "HF_UPDATE_DOWNLOAD_COUNTS": "0", "HF_HUB_OFFLINE": "0"}
        try:
            checkpoint = fit(
                data=[INTENTS[0], "--data.dataset=library/intents"],
                run=lambda *args: uq_nlp_process(*args, **environment),
            )
        finally:
            hub.shutdown()
    weights = [torch.load(path)["state_dict"] for path in (checkpoint, fit())]
    torch.testing.assert_close(*weights)


@pytest.mark.slow
def test_held_out_classes_reach_no_training_and_become_an_ood_set(capsys):
    held = {"pay_fine", "due_date"}
    data = ready(intents(ood_labels=sorted(held)))
    assert set(data.labels) == set(ready(intents()).labels) - held
    assert {name for name, split in data.splits.items() if labels_in(split) & held} == {"ood_val", "held_out"}
    metrics = metrics_of(checkpoint := fit("--data.ood_labels=[pay_fine, due_date]"))
    assert [metrics[key] for key in ("test/num_items", "held_out/num_items", "held_out/accuracy")] == [104, 26, 0]
    assert metrics["held_out/auroc/entropy"] == auroc_of(checkpoint.parents[1], "held_out", "entropy")
    with pytest.raises(SystemExit):
        metrics_of(checkpoint, "--data.ood_labels=book_room", output="other")
    assert "trained on 'book_room'" in capsys.readouterr().err


def test_an_entity_type_holds_out_every_sentence_that_has_it():
    data = ready(entities(ood_labels="DATE", test_file=None, ood_files=None))
    assert not [label for label in data.labels if "DATE" in label]
    assert all("B-DATE" in labels for labels in data.splits["held_out"]["labels"])
    assert not any("B-DATE" in labels_in(data.splits[name]) for name in ("train", "val", "calibration", "test"))


def test_finnish_by_genre(corpora):
    sizes = {name: len(split) for name, split in FinnishUDDataModule(corpora, by_genre=True).read_tests().items()}
    assert sizes == {
        "test": 1555,
        "ood": 2122,
        "clinical": 939,
        "discussion": 263,
        "tweets": 192,
        "web": 584,
        "poetry": 144,
    }


def assert_same_rows(own, corpus):
    """But for validation rows that copy one another or a training row, which only the user's own files lose."""
    validation = ("val", "calibration")
    rows = [{name: rows for name, rows in rows_of(data).items() if name not in validation} for data in (own, corpus)]
    texts = [[text for name in validation for text in text_keys(data.splits[name])] for data in (own, corpus)]
    assert (rows[0], own.labels) == (rows[1], corpus.labels)
    assert set(texts[0]) <= set(texts[1])
    assert len(texts[0]) == len(set(texts[0])) > 0.9 * len(set(texts[1]))


@pytest.mark.slow
def test_clinc_as_csv_gives_its_datamodules_rows(corpora):
    content = json.loads((corpora / "clinc_plus" / "data_oos_plus.json").read_text("utf-8"))
    for key, rows in content.items():
        table = pd.DataFrame(rows, columns=["text", "label"])
        table[["text"] if key.startswith("oos") else ["text", "label"]].to_csv(f"{key}.csv", index=False)
    files = ("train.csv", "val.csv", "test.csv", {"ood": "oos_test.csv"})
    own = ready(TextClassificationDataModule(*files, ood_val_file="oos_val.csv", tokenizer="train"))
    corpus = ready(ClincPlusDataModule(corpora, tokenizer="train"))
    assert_same_rows(own, corpus)


@pytest.mark.slow
def test_danplus_as_plain_conll_gives_its_datamodules_rows(corpora):
    train, val, test, ood, ood_val = (
        corpora / "danplus" / f"da_{name}.tsv"
        for name in ("news_train", "news_dev", "news_test", "twitter_test", "twitter_dev")
    )
    own = ready(
        TokenClassificationDataModule(
            train, val, test, {"ood": ood}, label_column=1, ood_val_file=ood_val, tokenizer="train"
        )
    )
    corpus = ready(DanPlusDataModule(corpora, tokenizer="train"))
    assert_same_rows(own, corpus)
    lines = [line.split("\t")[:2] for line in train.read_text("utf-8").split("\n") if line.strip()]
    assert [
        [*pair] for row in own.splits["train"] for pair in zip(row["segments"], row["labels"], strict=True)
    ] == lines
