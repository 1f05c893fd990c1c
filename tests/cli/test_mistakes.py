"""A user's mistake ends in one or two lines, and costs nothing that was there."""

from pathlib import Path

import pytest
import torch

from tests.cli.running import INTENTS, SMALL_LSTM, fit, metrics_of
from tests.making import write
from uq_nlp.errors import InputError
from uq_nlp.methods import LSTM


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("--config=none.yaml", "does not exist.*none.yaml"),
        ("--model=Lstm", "no class 'Lstm'. Use one of BayesianLSTM, DDUTransformer, .* LSTM, "),
        ("--data=clinc", "no class 'clinc'. Use one of ClincPlusDataModule, "),
        ("--model=my.Thing", "No module named 'my'"),
        ("--model.hiden=3", "'hiden' is not accepted"),
        ("--max_epochs=3", "unrecognized arguments: --max_epochs.*Write --trainer.max_epochs"),
        ("--max_error=0.1", "Write --model.max_error"),
        ("--model.max_error=2", "max_error must lie between 0 and 1"),
        ("--data.ood_labels=[refund]", "names 'refund', but the labels are 'book_room'"),
        ("--model.dropout=high", "model.dropout must be a number, not 'high'"),
        ("--model=STTauLSTM --model.num_samples=1", "num_samples must be at least 2"),
        ("--model.dropout=2", "dropout must be at least 0 and below 1"),
        ("--model.aggregation=sum", "one of 'mean', 'max', not 'sum'"),
        ("--data.train_size=0.5", "data.train_size must be a whole number, not '0.5'"),
        ("--data.train_size=1000", "train_size is 1000.* 357"),
        ("--data.ood_files=forum.csv", "data.ood_files must be a mapping"),
        ("--data.test_file=none.csv", "none.csv does not exist"),
        ("--data.label_column=intent", "intents_train.csv.*'text', 'label'"),
        ("--trainer.precision=fp16", "one of '32-true', 'bf16-mixed', '16-mixed', not 'fp16'"),
        ("--trainer.precision=bf16-true", "bf16-true is not supported"),
        ("--trainer.strategy=none", "trainer's settings do not work.*none"),
        ("--data.label_names=[no,yes]", "label_names in quotes"),
        ("--data.label_names={007:\tx}", "label_names in quotes"),
        ("--trainer.strategy=fsdp", "FSDP .* not supported"),
        (
            "--trainer.callbacks=StochasticWeightAveraging --trainer.callbacks.swa_lrs=0.1 "
            "--trainer.callbacks.device=cpu",
            "never validated",
        ),
        ("--trainer.default_root_dir=s3://bucket/runs", "no local path"),
        ("--trainer.max_epochs=0", "no training step"),
        ("--model=Transformer --model.backbone=./none", "'./none': it is neither a folder nor"),
    ],
)
def test_at_fit(refused, args, message):
    refused(message, "fit", "--model=LSTM", *INTENTS, *(arg.replace("\t", " ") for arg in args.split(" ")))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "config file is empty"),
        ("model: [\n", "parsing config.*line 2"),
        ("model: {class_path: LSTM, hidden_size: 3}", "under init_args"),
        ("model: {class_path: LSTM, init_args: {hiden: 3}}", "'hiden' is not accepted"),
        ("model: {class_path: LSTM, init_args: {hidden_size: big}}", "hidden_size must be a whole number, not 'big'"),
        ("model: LSTM", "No data is named"),
    ],
)
def test_in_a_config(refused, content, message):
    refused(message, "fit", "--config", write("run.yaml", content))


@pytest.mark.parametrize("command", ["test", "validate"])
def test_an_untrained_model_is_never_measured(refused, command):
    refused("needs a trained model", command, *SMALL_LSTM, *INTENTS)


def test_a_mistake_points_to_its_own_commands_help(refused):
    refused("(?s)--outptu.*uq-nlp test --help", "test", "--outptu=x")


def test_unusable_checkpoints(refused, checkpoint):
    torch.save({"state_dict": {}}, "foreign.ckpt")
    Path("cut.ckpt").write_bytes(checkpoint.read_bytes()[:9000])
    newer = torch.load(checkpoint)
    newer["uq_nlp"]["format_version"] += 1
    torch.save(newer, "newer.ckpt")
    messages = {"none": "not exist", "run": "folder", "foreign.ckpt": "not written by", "cut.ckpt": "damaged"}
    for path, message in {**messages, "newer.ckpt": "Upgrade"}.items():
        refused(message, "test", "--ckpt_path", path)
    refused("Resume from last.ckpt", "fit", "--ckpt_path", checkpoint)


def test_a_checkpoint_with_damaged_weights(refused, checkpoint):
    content = checkpoint.read_bytes()
    start = content.index(torch.load(checkpoint)["state_dict"]["network.head.weight"].numpy().tobytes())
    checkpoint.write_bytes(content[:start] + bytes(100) + content[start + 100 :])
    for command in ("test", "predict"):
        refused("checksum", command, "--ckpt_path", checkpoint)
    with pytest.raises(InputError, match="checksum"):
        LSTM.load_from_checkpoint(checkpoint)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--model.hidden_size=5", "do not fit"),
        ("--model.bidirectional=false", "do not fit"),
        ("--model=Transformer", "holds no transformer"),
        ("--data=TokenClassificationDataModule", "does classification"),
        ("--data.tokenizer=another", "keeps its tokenizer"),
    ],
)
def test_flags_that_contradict_the_checkpoint(refused, checkpoint, flag, message):
    refused(message, "test", "--ckpt_path", checkpoint, flag)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flag", "difference"),
    [
        ("--model.num_bins=5", "num_bins"),
        ("--data.test_file=other.csv", "data/test"),
        ("--trainer.limit_test_batches=1", "limit_test_batches"),
        ("--data.max_length=99", "max_length"),
    ],
)
def test_other_results_never_replace_earlier_ones(refused, checkpoint, flag, difference):
    write("other.csv", "text,label\nwhat do i owe you,pay_fine\n")
    assert metrics_of(checkpoint) == metrics_of(checkpoint)
    refused(f"(?s)differs in '{difference}'.*--output", "test", "--ckpt_path", checkpoint, flag)


def test_a_test_split_that_may_hold_training_rows(refused):
    checkpoint = fit(data=INTENTS[:2])
    refused("may have trained on them", "test", "--ckpt_path", checkpoint, "--data.split_seed=1")


def test_under_slurm_another_runs_checkpoint_is_never_loaded_unasked(refused, checkpoint, monkeypatch):
    Path("runs").mkdir()
    Path("runs/hpc_ckpt_1.ckpt").write_bytes(checkpoint.with_name("last.ckpt").read_bytes())
    for name, value in {"NTASKS": "1", "JOB_NAME": "mine", "PROCID": "0", "LOCALID": "0", "NODEID": "0"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    refused("hpc_ckpt_1.ckpt", "fit", *SMALL_LSTM, *INTENTS)
    refused("hpc_ckpt_1.ckpt", "test", "--ckpt_path", checkpoint)
    Path("runs/hpc_ckpt_1.ckpt").unlink()
    assert metrics_of(checkpoint)["test/num_items"] == 130
