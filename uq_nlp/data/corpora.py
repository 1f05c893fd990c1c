"""The three corpora of Ulmer, Frellsen and Hardmeier (2022)."""

import os
from pathlib import Path
from typing import Any, ClassVar

import pooch
from datasets import Dataset

from uq_nlp.data.base import TextDataModule
from uq_nlp.data.download import RemoteFile
from uq_nlp.errors import require
from uq_nlp.io.columns import Columns, Needs
from uq_nlp.io.json_records import read_json
from uq_nlp.io.reader import Reader
from uq_nlp.io.rows import Row, select, to_dataset
from uq_nlp.io.text import File
from uq_nlp.tasks import Task

GITHUB = "https://raw.githubusercontent.com"
CLINC = f"{GITHUB}/clinc/oos-eval/828f8093932c8fe6ca7936c3d2e52903b1c523de/data"
DANPLUS = f"{GITHUB}/bplank/DaNplus/7654af4f57154a01cc7fdf2cb5d0868834967656/data"
FINNISH_TDT = f"{GITHUB}/UniversalDependencies/UD_Finnish-TDT/3f1113f814170206d6394cf34a2833f4aeb810a0"
FINNISH_OOD = f"{GITHUB}/UniversalDependencies/UD_Finnish-OOD/68c1bbdd26418f7d9bd7a21ba0b6331e67ca61fe"


def read_sentences(path: Path, task: Task, columns: Columns) -> Dataset:
    return to_dataset(Reader(task, columns, case_sensitive_labels=True).rows([path], Needs()))


class CorpusDataModule(TextDataModule):
    """A public corpus, downloaded on first use.

    Args:
        data_dir: Holds a folder for each corpus. Unset: the UQ_NLP_DATA variable, or else the user's cache folder.
    """

    files: ClassVar[dict[str, RemoteFile]]
    """The file of each split."""
    columns: ClassVar[Columns] = Columns()
    is_public = True

    def __init__(self, data_dir: str | Path | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        root = Path(data_dir or os.environ.get("UQ_NLP_DATA") or pooch.os_cache("uq_nlp")).expanduser().absolute()
        self.hparams["data_dir"] = str(root) if data_dir else None
        self.folder = root / self.corpus

    @property
    def needs_download(self) -> bool:
        return not all((self.folder / file.name).exists() for file in self.files.values())

    def prepare_data(self) -> None:
        """Download what the folder lacks."""
        for file in self.files.values():
            file.fetch(self.folder)

    def read_training(self) -> dict[str, Dataset]:
        return {split: self.read_split(split) for split in ("train", "val", "ood_val") if split in self.files}

    def read_tests(self) -> dict[str, Dataset]:
        return {split: self.read_split(split) for split in ("test", "ood")}

    def read_split(self, split: str) -> Dataset:
        return read_sentences(self.files[split].fetch(self.folder), self.task, self.columns)


class ClincPlusDataModule(CorpusDataModule):
    """CLINC150 (Larson et al. 2019): English requests of 150 intents, with out-of-scope requests as the OOD sets."""

    task = Task.CLASSIFICATION
    corpus = "clinc_plus"
    # oos_train stays unread: the model never sees out-of-scope text in training.
    keys: ClassVar = {"train": "train", "val": "val", "test": "test", "ood_val": "oos_val", "ood": "oos_test"}
    files: ClassVar = dict.fromkeys(
        keys,
        RemoteFile(f"{CLINC}/data_oos_plus.json", "bfcca9ae515623541dc1983c94c4ed7cae9d26b42ae47d74b972e51bb6f7a21f"),
    )

    def read_split(self, split: str) -> Dataset:
        path = self.files[split].fetch(self.folder)
        key = self.keys[split]
        content = read_json(File.at(path))
        rows: Any = content.get(key) if isinstance(content, dict) else None
        require(
            isinstance(rows, list)
            and rows
            and all(isinstance(row, list) and [*map(type, row)] == [str, str] for row in rows),
            f"{path} has no list {key!r} of [text, intent] pairs. Delete the file to download it again.",
        )
        return to_dataset(Row([text], [None if key.startswith("oos") else intent]) for text, intent in rows)


class DanPlusDataModule(CorpusDataModule):
    """DaN+ (Plank et al. 2020): Danish named entities in news, with tweets as the OOD sets."""

    task = Task.TAGGING
    corpus = "danplus"
    language = "da"
    columns = Columns(label=1)  # The outer entity. The last column holds nested ones.
    files: ClassVar = {
        split: RemoteFile(f"{DANPLUS}/{name}.tsv", checksum)
        for split, name, checksum in [
            ("train", "da_news_train", "c95c01ed36abe931fcd7897a9020858de099e3c4c19e5502db03f79a8e9a68c7"),
            ("val", "da_news_dev", "4da6370f5280c6269b9d643e34157c9f1bb740e40d29d5e41c33013eda180c15"),
            ("test", "da_news_test", "32100b22ed13bab9b3fb351161c1fdaed23697d6e0f4d255f171d19a45e5da13"),
            ("ood_val", "da_twitter_dev", "772e1892c2391371f47a0c0396766a229ce8eede59ffd33b2747b11e452819f8"),
            ("ood", "da_twitter_test", "8b292d81f0fcd8f9ec070fda4d56c55971795c1f349c578bd792ddeb8a989b24"),
        ]
    }


class FinnishUDDataModule(CorpusDataModule):
    """Parts of speech in UD Finnish-TDT (Haverinen et al. 2014), with Finnish-OOD (Kanerva and Ginter 2022).

    Args:
        by_genre: Also score each genre of the OOD set: clinical, discussion, tweets, web and poetry.
    """

    task = Task.TAGGING
    corpus = "finnish_ud"
    language = "fi"
    files: ClassVar = {
        "train": RemoteFile(
            f"{FINNISH_TDT}/fi_tdt-ud-train.conllu", "721c9f609a535e4c96a50b3dd76951c735dfd3f8", "git-blob"
        ),
        "val": RemoteFile(
            f"{FINNISH_TDT}/fi_tdt-ud-dev.conllu", "323890cf020f1958c117a302a8a29513feb633422b6730e8a438af7f708bcab2"
        ),
        "test": RemoteFile(
            f"{FINNISH_TDT}/fi_tdt-ud-test.conllu", "c0a732ca9a4b3f2746aae455ebaadf662543da350266aaf25462536ce67f489c"
        ),
        "ood": RemoteFile(
            f"{FINNISH_OOD}/fi_ood-ud-test.conllu", "cf4bb2261be80b4f55b8133496b249010a4248612c2fcabfba261930d8ebb3f1"
        ),
    }
    genres: ClassVar = {"clinical": "cl", "discussion": "thread", "tweets": "tweet", "web": "web", "poetry": "poem"}
    """What the ids of each genre's sentences begin with."""

    def __init__(self, *args: Any, by_genre: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.by_genre = by_genre

    def read_tests(self) -> dict[str, Dataset]:
        tests = super().read_tests()
        ids = tests["ood"]["id"][:]
        for genre, start in self.genres.items() if self.by_genre else []:
            rows = [row for row, name in enumerate(ids) if (name or "").startswith(start)]
            require(rows, f"No sent_id of the OOD file begins with {start!r}. Delete the file to download it again.")
            tests[genre] = select(tests["ood"], rows)
        return tests
