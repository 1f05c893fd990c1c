"""Architectures and tokenizers that differ from BERT's and GPT-2's in ways that matter here."""

import json
from pathlib import Path

import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

import uq_nlp
from tests.backbones import save_classifier, save_language_model
from tests.making import INTENT_LABELS, SAMPLES, data_for, intents, ready, rows_of
from uq_nlp.data import Tokenizer as OwnTokenizer
from uq_nlp.data.batching import collate
from uq_nlp.errors import InputError
from uq_nlp.methods import FineTuned, LanguageModel, Transformer
from uq_nlp.methods.prompt import DEFAULT_TEMPLATE, Prompt
from uq_nlp.networks import TransformerEncoder

pytestmark = pytest.mark.filterwarnings("ignore::uq_nlp.errors.DataWarning")
QUIET = {"accelerator": "cpu", "logger": False, "enable_progress_bar": False}
ROWS = rows_of("intents_test.csv")[::10]
SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
TEXT = SMALL | {"num_key_value_heads": 2, "head_dim": 16, "vocab_size": 900, "initializer_range": 0.2}
RECURRENT = {"layer_types": ["linear_attention", "full_attention"], "linear_num_key_heads": 2}
RECURRENT |= {"linear_num_value_heads": 2, "linear_key_head_dim": 8, "linear_value_head_dim": 8}
WITH_IMAGES = {
    "gemma3": {
        "text_config": TEXT,
        "vision_config": SMALL | {"image_size": 28, "patch_size": 14},
        "mm_tokens_per_image": 4,
    },
    "qwen3_5": {
        "text_config": TEXT | RECURRENT,
        "vision_config": {
            "depth": 1,
            "hidden_size": 32,
            "intermediate_size": 32,
            "num_heads": 2,
            "out_hidden_size": 32,
        },
    },
}


def assert_scores_by_the_definition(folder):
    run = uq_nlp.calibrate(method=LanguageModel(folder), data=ROWS, **QUIET)
    predictor = uq_nlp.load(run.checkpoint, "cpu")
    rows = predictor.encode([["renew"], [ROWS.text.iloc[0]]]).rows
    scorer, model = predictor.method.network, transformers.AutoModelForCausalLM.from_pretrained(folder)
    with torch.no_grad():
        found = scorer(collate(rows, 0, predictor.schema.task))
        for item, row in enumerate(rows):
            for label, own in list(enumerate(scorer.prompt.labels))[::4]:
                ids = [*scorer.prompt.prefix, *row.input_ids, *scorer.prompt.suffix, *own]
                log_probs = model(torch.tensor([ids])).logits[0, -len(own) - 1 : -1].log_softmax(-1)
                assert found[item, label].item() == pytest.approx(
                    log_probs[range(len(own)), own].sum().item(), abs=2e-3
                )
    return scorer


@pytest.mark.slow
@pytest.mark.parametrize(("family", "shares_cache"), [("gemma3", True), ("qwen3_5", False)])
def test_a_model_of_text_and_images_is_a_language_model(backbones, family, shares_cache):
    folder = save_language_model(backbones["roberta"], "model")
    config = transformers.AutoConfig.for_model(family, **WITH_IMAGES[family])
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    assert assert_scores_by_the_definition(folder).shares_cache == shares_cache


def test_a_prompt_may_be_longer_than_a_sliding_window(backbones):
    folder = save_language_model(
        backbones["roberta"], "model", "mistral", sliding_window=24, max_position_embeddings=400
    )
    scorer = assert_scores_by_the_definition(folder)
    assert len(scorer.prompt.prefix) > 24
    assert 200 < scorer.max_length < 400 - len(scorer.prompt.prefix)


@pytest.mark.parametrize("is_leftover", [True, False])
@pytest.mark.parametrize(
    ("method", "auto", "name"),
    [
        (Transformer, "AutoModel", "BertModel"),
        (FineTuned, "AutoModelForSequenceClassification", "BertForSequenceClassification"),
        (LanguageModel, "AutoModelForCausalLM", "LlamaForCausalLM"),
    ],
)
def test_an_auto_map_matters_only_if_transformers_lacks_its_class(backbones, method, auto, name, is_leftover):
    if method is LanguageModel:
        folder = save_language_model(backbones["roberta"], "model")
    else:
        folder = save_classifier(backbones["bert"], "model", INTENT_LABELS)
    path = Path(folder, "config.json")
    auto_map = {auto: f"modeling.{name if is_leftover else 'Own' + name}"}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"auto_map": auto_map}))

    def built():
        own, data = method(folder), intents(tokenizer=folder, val_file=SAMPLES / "intents_test.csv", test_file=None)
        own.before_reading(data)
        own.connect(ready(data))
        return own.schema.labels

    if is_leftover:
        assert list(built()) == INTENT_LABELS
    else:
        with pytest.raises(InputError, match="needs code of its own"):
            built()


def test_the_width_is_that_of_the_output(backbones, monkeypatch):
    run = TransformerEncoder._run

    def projected(*args, **kwargs):
        output = run(*args, **kwargs)
        output.last_hidden_state = output.last_hidden_state[..., :20]
        return output

    monkeypatch.setattr(TransformerEncoder, "_run", projected)
    for method in (Transformer(backbones["bert"]), uq_nlp.methods.FrozenTransformer(backbones["bert"])):
        checkpoint = uq_nlp.fit(method, data_for(method, intents, train_size=40), max_steps=1, **QUIET).checkpoint
        assert uq_nlp.load(checkpoint, "cpu").method.network.num_features == 20


@pytest.mark.parametrize("template", [DEFAULT_TEMPLATE, "Labels:\n{labels}\n{text}\nLabel:"])
@pytest.mark.parametrize("style", ["metaspace", "legacy", "chat"])
def test_a_llama_tokenizer_gives_the_tokens_of_the_whole_prompt(style, template):
    backend = Tokenizer(models.BPE(unk_token="<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Metaspace(), pre_tokenizers.Split("\n", "isolated")]
    )
    corpus = [*ROWS.text, *[DEFAULT_TEMPLATE + " - [INST] [/INST] s"] * 5]
    backend.train_from_iterator(corpus, trainers.BpeTrainer(vocab_size=300, special_tokens=["<unk>", "<s>"]))
    backend.pre_tokenizer = None if style == "legacy" else pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    if style == "legacy":
        backend.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    backend.post_processor = processors.TemplateProcessing("<s> $A", "<s> $A $B", [("<s>", 1)])
    chat = "<s>[INST] {{ messages[0].content }} [/INST]" if style == "chat" else None
    loaded = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>", chat_template=chat)
    own = OwnTokenizer("llama", backend.to_str(), 0, 0)
    prompt = Prompt.of(template, ["renew", "pay"], {}, {})
    tokens = prompt.tokens(own, loaded, chat=True)
    [text] = own.within_a_prompt(prompt.space).pieces([prompt.space + "my book"])
    message = template.format(labels="- renew\n- pay", examples="", text="my book").removesuffix("\nLabel:")
    whole = f"<s>[INST] {message} [/INST]Label: pay" if chat else f"{message}\nLabel: pay"
    due = backend.encode(whole, add_special_tokens=not chat).ids
    assert [*tokens.prefix, *text, *tokens.suffix, *tokens.labels[1]] == due
