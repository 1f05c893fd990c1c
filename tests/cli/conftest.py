import re
import shutil
from pathlib import Path

import pytest

from tests.cli.running import ENTITIES, fit, uq_nlp


@pytest.fixture(scope="session")
def _fitted(tmp_path_factory):
    root = f"--trainer.default_root_dir={tmp_path_factory.mktemp('fitted')}"
    return fit(root, "--trainer.max_epochs=6", "--data.batch_size=16").parents[1]


@pytest.fixture
def checkpoint(_fitted):
    """The best checkpoint of a small fit on the sample intents, in a run folder that this test may change."""
    return Path(shutil.copytree(_fitted, "run")) / "checkpoints" / "best.ckpt"


@pytest.fixture(scope="session")
def tagger(tmp_path_factory):
    """The same for the sample entities, with enough training to find some. Tests only read it."""
    root = f"--trainer.default_root_dir={tmp_path_factory.mktemp('tagger')}"
    return fit(root, "--trainer.max_epochs=8", "--data.batch_size=8", "--model.max_error=0.2", data=ENTITIES)


@pytest.fixture
def refused(capsys):
    def check(message, *args):
        before = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            uq_nlp(*args)
        printed = capsys.readouterr().err
        assert stop.value.code == 2
        assert re.search(message, printed)
        assert printed.startswith("Error: ")
        assert printed.count("\n") <= 2
        assert {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")} == before

    return check
