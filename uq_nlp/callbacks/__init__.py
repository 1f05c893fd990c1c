"""What a run leaves behind: checkpoints, TensorBoard figures and result files."""

from uq_nlp.callbacks.checkpoints import BestCheckpoint, LastCheckpoint, WholeCheckpointIO
from uq_nlp.callbacks.figures import Figures
from uq_nlp.callbacks.history import History
from uq_nlp.callbacks.result_files import ResultFiles

__all__ = ["BestCheckpoint", "Figures", "History", "LastCheckpoint", "ResultFiles", "WholeCheckpointIO"]
