import pandas as pd
import pytest

from tests.cli.running import printed_checkpoint, uq_nlp
from tests.making import entities, intents, rows_of
from uq_nlp import load
from uq_nlp.data import TextClassificationDataModule, TokenClassificationDataModule
from uq_nlp.methods import backbones as defaults
from uq_nlp.methods.backbones import ENGLISH, ENGLISH_TOKENS, MOST_SCRIPTS, MULTILINGUAL, choose_backbone

pytestmark = pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
GERMAN = ["Wann öffnet die Bibliothek am Sonntag?", "Ich möchte meine Bücher noch einmal verlängern."]
ENGLISH_TEXTS = list(rows_of("intents_train.csv").text)


def chosen(texts, reads_tokens=False, classes=2):
    table = pd.DataFrame({"text": texts, "label": [index % classes for index in range(len(texts))]})
    return choose_backbone(TextClassificationDataModule(table), reads_tokens).backbone


@pytest.mark.parametrize(
    ("texts", "backbone"),
    [
        (ENGLISH_TEXTS, ENGLISH),
        ([" ".join(text.split()[:2]) for text in ENGLISH_TEXTS], ENGLISH),
        (["12 34 56", "7.5 / 8"], ENGLISH),
        (ENGLISH_TEXTS + GERMAN * 2, ENGLISH),
        (ENGLISH_TEXTS + GERMAN * 50, MOST_SCRIPTS),
        (GERMAN, MOST_SCRIPTS),
        (["图书馆星期天几点开门", "我想续借我的书"], MOST_SCRIPTS),
        (["Когда открывается библиотека?", "Я хочу продлить свои книги."], MOST_SCRIPTS),
    ],
    ids=["English", "two words", "numbers", "a stray few", "a fifth at the end", "German", "Chinese", "Russian"],
)
def test_the_language_decides(texts, backbone):
    assert chosen(texts) == backbone


def test_so_do_emoji_that_the_english_vocabulary_lacks(monkeypatch, backbones):
    monkeypatch.setattr(defaults, "ENGLISH", backbones["bert"])
    assert chosen([f"{text} 😡" for text in ENGLISH_TEXTS]) == MOST_SCRIPTS
    assert chosen([f"{text}\u00a0please" for text in ENGLISH_TEXTS]) == backbones["bert"]
    assert chosen([f"{text} 😡" for text in ENGLISH_TEXTS], reads_tokens=True) == ENGLISH_TOKENS
    assert chosen([f"{text} {'😡' * 9}" for text in ENGLISH_TEXTS], reads_tokens=True) == MOST_SCRIPTS


def test_a_head_on_the_tokens_gets_its_own_english_encoder():
    assert [chosen(ENGLISH_TEXTS, True, classes) for classes in (2, 30, 31)] == [
        ENGLISH_TOKENS,
        ENGLISH_TOKENS,
        ENGLISH,
    ]
    assert chosen(GERMAN, True) == MOST_SCRIPTS
    assert choose_backbone(entities(), True).backbone == ENGLISH


def test_a_tagger_gets_a_cased_encoder_and_a_named_tokenizer_stays():
    table = pd.DataFrame({"words": [text.split() for text in GERMAN], "tags": [["O"] * 6, ["O"] * 7]})
    assert choose_backbone(TokenClassificationDataModule(table)).backbone == MULTILINGUAL
    assert choose_backbone(TokenClassificationDataModule(table, tokenizer=ENGLISH)).backbone == ENGLISH
    assert [choose_backbone(make()).backbone for make in (intents, entities)] == [ENGLISH, ENGLISH]


def test_fit_says_which_and_the_checkpoint_keeps_it(monkeypatch, backbones):
    monkeypatch.setattr(defaults, "MOST_SCRIPTS", backbones["roberta"])
    texts = [f"{text} {word}" for text in GERMAN for word in ("heute", "morgen", "bitte", "danke", "Hallo", "sofort")]
    pd.DataFrame({"text": texts, "label": ["a"] * 6 + ["b"] * 6}).to_csv("train.csv")
    printed = uq_nlp("fit", "--model=FrozenTransformer", "--data.train_file=train.csv", "--data.folds=2")
    assert f"{backbones['roberta']}, since 100% of the text is not English, and mostly 'de'." in printed
    assert load(printed_checkpoint(printed), "cpu").method.backbone == backbones["roberta"]
