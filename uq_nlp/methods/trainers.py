"""The Trainers that the methods work with."""

from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import StochasticWeightAveraging
from pytorch_lightning.strategies import DeepSpeedStrategy, FSDPStrategy, ModelParallelStrategy

from uq_nlp.errors import quoted, require

PRECISIONS = ("32-true", "bf16-mixed", "16-mixed")


def check_trainer(trainer: Trainer) -> None:
    """Refuse at the start what would fail after the whole training, or have no effect."""
    precision = trainer.precision
    require(precision in PRECISIONS, f"Precision {precision} is not supported. Use one of {quoted(PRECISIONS)}.")
    check_strategy(trainer.strategy)
    callbacks = trainer.callbacks  # type: ignore[attr-defined]
    require(
        not (trainer.checkpoint_callback and any(isinstance(one, StochasticWeightAveraging) for one in callbacks)),
        "StochasticWeightAveraging's weights are never validated, so no checkpoint would get them. "
        "Use WeightAveraging or EMAWeightAveraging.",
    )


def check_strategy(strategy: object) -> None:
    """Given a strategy or its name, refuse one that shards the weights."""
    require(
        not isinstance(strategy, FSDPStrategy | DeepSpeedStrategy | ModelParallelStrategy)
        and not str(strategy).startswith(("fsdp", "deepspeed", "xla_fsdp")),
        "Strategies that shard the weights, such as FSDP and DeepSpeed, are not supported. Use ddp.",
    )
