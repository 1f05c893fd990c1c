"""The precision that a run gets."""

import warnings
from typing import Any

import torch

from uq_nlp.errors import quoted, require
from uq_nlp.methods.trainers import PRECISIONS

ALIASES = {"32": "32-true", "16": "16-mixed", "bf16": "bf16-mixed"}


def named_precision(precision: Any) -> str | None:
    """A supported precision by its full name."""
    if precision is None:
        return None
    precision = ALIASES.get(str(precision), precision)
    require(precision in PRECISIONS, f"Precision {precision} is not supported. Use one of {quoted(PRECISIONS)}.")
    return precision


def usable_precision(precision: Any, accelerator: Any) -> str | None:
    """The precision asked for, but 32-true on a CPU that would emulate bfloat16, which is many times slower."""
    precision = named_precision(precision)
    on_cpu = accelerator == "cpu" or (accelerator == "auto" and not torch.accelerator.is_available())
    if precision not in (None, "32-true") and on_cpu and not cpu_has_bf16():
        warnings.warn(f"This CPU has no bfloat16 instructions, so the run uses 32-true, not {precision}.", stacklevel=2)
        return "32-true"
    return precision


def cpu_has_bf16() -> bool:
    """Whether the processor, x86 or Arm, computes in bfloat16."""
    if not hasattr(torch.cpu, "get_capabilities"):  # PyTorch 2.10 tells only of x86.
        return torch.cpu._is_avx512_bf16_supported()
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
