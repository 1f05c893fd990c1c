import shutil

import pytest

from tests.labelling.making import play, requests, start
from uq_nlp import LabellingJob


@pytest.fixture(scope="session")
def table():
    return requests()


@pytest.fixture(scope="session")
def _frozen(tmp_path_factory, backbones, table):
    job = start(table, backbones["bert"], tmp_path_factory.mktemp("frozen") / "job")
    play(job, table, until="check")
    return job.folder


@pytest.fixture
def checking(_frozen):
    """A job whose model has just been frozen."""
    return LabellingJob(shutil.copytree(_frozen, "job"))


@pytest.fixture
def fresh(backbones, table):
    return start(table, backbones["bert"])
