"""An epoch of ``fit``, and of its baselines."""

import random
from itertools import chain, repeat
from typing import Any

import torch
from pytorch_lightning import Callback

from benchmarks.race import Lap
from benchmarks.setting import Setting, ready_batches
from uq_nlp import api
from uq_nlp.networks import st_tau

EPOCHS = 1000
"""More than any race takes."""


def fit(setting: Setting, config: str, lap: Lap) -> None:
    """The command, with its progress bar and logs, and each epoch's validation, figures and checkpoints."""

    class Laps(Callback):
        def on_train_epoch_start(self, *_: Any) -> None:
            lap()

    command = setting.fit_command(config, f"--trainer.max_epochs={EPOCHS}", "--model.warmup=0")
    options: dict[str, Any] = command.trainer_options | {"callbacks": [Laps()]}
    api.fit(command.model, command.datamodule, **options)


def bare_loop(setting: Setting, config: str, lap: Lap) -> None:
    """The same network and optimiser, on ready-made batches of sorted rows, with nothing else."""
    method, data = setting.untrained(config)
    batches = ready_batches(data, "train")
    weights = [weight for weight in method.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, method.learning_rate, fused=True)
    while True:
        lap()
        random.shuffle(batches)
        for batch in batches:
            batch = batch.to(setting.device)
            with setting.autocast():
                loss = torch.nn.functional.cross_entropy(method.network(batch), batch.target)
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimizer.step()


def compiled_st_tau(setting: Setting, lap: Lap) -> None:
    """The bare loop, with the ST-tau step under ``torch.compile``. An epoch that compiles comes before the clock."""
    st_tau.step = torch.compile(st_tau.step, dynamic=True)
    laps = chain([lambda: None], repeat(lap))
    bare_loop(setting, "st_tau_lstm", lambda: next(laps)())


def hugging_face_trainer(setting: Setting, config: str, lap: Lap) -> None:
    """Its defaults, but for our batch size and precision, with dynamic padding. It neither validates nor saves."""
    import transformers

    class Laps(transformers.TrainerCallback):
        def on_epoch_begin(self, *_: Any, **__: Any) -> None:
            lap()

    _, data = setting.untrained(config)
    arguments = transformers.TrainingArguments(
        str(setting.folder),
        per_device_train_batch_size=data.batch_size,
        num_train_epochs=EPOCHS,
        bf16=setting.precision == "bf16-mixed",
        fp16=setting.precision == "16-mixed",
        use_cpu=setting.device.type == "cpu",
        save_strategy="no",
        disable_tqdm=True,
    )
    backbone = data.tokenizer.name
    transformers.Trainer(
        transformers.AutoModelForSequenceClassification.from_pretrained(backbone, num_labels=len(data.labels)),
        arguments,
        transformers.DataCollatorWithPadding(transformers.AutoTokenizer.from_pretrained(backbone)),
        [{"input_ids": row.input_ids, "label": row.items[0][-1]} for row in data.encoded("train").rows],
        callbacks=[Laps()],
    ).train()
