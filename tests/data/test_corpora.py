import hashlib
from collections import Counter
from itertools import chain

import numpy as np
import pytest

from tests.making import ready, write
from uq_nlp.data import ClincPlusDataModule, DanPlusDataModule, FinnishUDDataModule
from uq_nlp.data.sampling import subsample
from uq_nlp.errors import DataWarning, InputError

# The number of labels, and for each split the published numbers of sentences and of items.
COUNTS = {
    ClincPlusDataModule: (
        150,
        {
            "train": (15000, 15000),
            "val": (3000, 3000),
            "ood_val": (100, 100),
            "test": (4500, 4500),
            "ood": (1000, 1000),
        },
    ),
    DanPlusDataModule: (
        17,
        {"train": (4383, 80378), "val": (564, 10332), "ood_val": (120, 5347), "test": (565, 10023), "ood": (110, 5086)},
    ),
    FinnishUDDataModule: (15, {"val": (1364, 18308), "test": (1555, 21070), "ood": (2122, 19382)}),
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
@pytest.mark.parametrize("cls", COUNTS)
def test_every_sentence_and_word_reaches_a_batch_once(corpora, cls):
    datamodule = ready(cls(corpora, tokenizer="train", calibration_size=0, max_length=64))
    num_labels, counts = COUNTS[cls]
    assert len(datamodule.labels) == num_labels
    assert list(datamodule.test_dataloader()) == ["test", "ood"]
    for split, (sentences, items) in counts.items():
        batches = datamodule.dataloader(split)
        places = [
            pair for batch in batches for pair in zip(batch.sentence.tolist(), batch.position.tolist(), strict=True)
        ]
        assert len({sentence for sentence, _ in places}) == sentences
        assert len(places) == len(set(places)) == items


@pytest.mark.parametrize("cls", COUNTS)
def test_the_pinned_checksums_are_those_of_the_files(corpora, cls):
    for file in cls.files.values():
        if file.algorithm == "sha256":
            assert hashlib.sha256(file.fetch(corpora / cls.corpus).read_bytes()).hexdigest() == file.checksum


def test_danplus_has_hashtags_and_labels_that_training_lacks(corpora):
    datamodule = ready(DanPlusDataModule(corpora, tokenizer="train", train_size=50))
    assert len(datamodule.labels) == 17
    assert sum(word.startswith("#") for word in chain(*datamodule.splits["ood"]["segments"])) == 39
    with pytest.warns(DataWarning, match="3 of 5086 items"):
        datamodule.encoded("ood")


def test_finnish_has_all_its_training_sentences(corpora):
    with pytest.raises(InputError, match=r"20000.* 12217"):
        ready(FinnishUDDataModule(corpora, tokenizer="train", train_size=20_000))


@pytest.mark.slow
@pytest.mark.parametrize("cls", COUNTS)
def test_subsamples_are_closer_to_the_corpus_than_uniform_draws(corpora, cls):
    whole = cls(corpora).read_split("train")

    def shares(rows):
        labels = Counter(chain(*rows["labels"]))
        lengths = Counter(len(" ".join(segments).split()) for segments in rows["segments"])
        return [{key: count / counts.total() for key, count in counts.items()} for counts in (labels, lengths)]

    corpus = shares(whole[:])

    def distances(rows):
        return [sum(abs(p[key] - q.get(key, 0)) for key in p) for p, q in zip(corpus, shares(rows), strict=True)]

    ours = [distances(subsample(whole, 1000, seed)[:]) for seed in range(20)]
    uniform = [distances(whole[np.random.default_rng(seed).permutation(len(whole))[:1000]]) for seed in range(20)]
    assert (np.mean(ours, 0) < np.mean(uniform, 0)).all()


@pytest.mark.parametrize("content", ['{"train": [["a", "b"]', '{"train": 3}', "[]"])
def test_a_malformed_corpus_file_is_named(tmp_path, content):
    (tmp_path / "clinc_plus").mkdir()
    write("clinc_plus/data_oos_plus.json", content)
    with pytest.raises(InputError, match=r"data_oos_plus\.json"):
        ready(ClincPlusDataModule(tmp_path, tokenizer="train"))
