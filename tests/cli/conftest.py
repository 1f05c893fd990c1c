import shutil
from pathlib import Path

import pytest

from tests.cli.running import fit


@pytest.fixture(scope="session")
def _fitted(tmp_path_factory):
    return fit(f"--trainer.default_root_dir={tmp_path_factory.mktemp('fitted')}").parents[1]


@pytest.fixture
def checkpoint(_fitted):
    """The best checkpoint of a small fit on the sample intents, in a run folder that this test may change."""
    return Path(shutil.copytree(_fitted, "run")) / "checkpoints" / "best.ckpt"
