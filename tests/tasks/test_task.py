import copy
import pickle
import re

import pytest

from tests.making import REPOSITORY
from uq_nlp.errors import InputError
from uq_nlp.tasks import Tagging, Task


def test_a_task_is_its_name():
    task = Task("tagging")
    assert isinstance(task, Tagging)
    assert task is Task.TAGGING is copy.deepcopy(task) is pickle.loads(pickle.dumps(task))
    assert (task, type(str(task)), f"{task}") == ("tagging", str, "tagging")
    with pytest.raises(InputError, match="classification, multi_label, tagging, not 'parsing'"):
        Task("parsing")


def test_at_most_five_places_outside_ask_which_task_it_is():
    asks = re.compile(r"(==|!=|\bis|\bis not) Task\.[A-Z]|Task\.CLASSIFICATION:|isinstance\([\w.]*task,")
    files = [path for path in (REPOSITORY / "uq_nlp").rglob("*.py") if path.parent.name != "tasks"]
    assert 0 < sum(len(asks.findall(path.read_text("utf-8"))) for path in files) <= 5
