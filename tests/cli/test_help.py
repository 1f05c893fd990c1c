import pytest

from tests.making import METHODS
from uq_nlp import data, methods
from uq_nlp.api.config_errors import CLASSES, Parser


@pytest.mark.parametrize(
    "cls", [*(getattr(methods, name) for name in METHODS), *(getattr(data, name) for name in CLASSES["data"])]
)
def test_help_explains_every_argument(cls):
    parser = Parser()
    names = parser.add_class_arguments(cls)
    explained = {action.dest for action in parser._actions if len(action.help or "") > 10}
    assert len(names) > 5
    assert set(names) <= explained
