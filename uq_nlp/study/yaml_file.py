"""What the files of studies and searches share: strict YAML, and run configs as the flags of ``fit``."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import yaml

from uq_nlp.errors import InputError, quoted, require


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Refuse a repeated key, of which PyYAML would keep the last: a copied line would drop a method unseen."""
        names = [key.value for key, _ in node.value]
        for at, (key, _) in enumerate(node.value):
            if key.value in names[:at]:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)

    def construct_yaml_int(self, node: yaml.ScalarNode) -> int:
        """0100 is a hundred, where YAML 1.1 reads it as octal."""
        return int(node.value) if node.value.isdecimal() else super().construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_yaml_int)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)  # A date can only be a name here.


def read_yaml(path: Path) -> Any:
    """A file's one document."""
    require(path.is_file(), f"There is no file {path}. Check the path.")
    try:
        return yaml.load(path.read_bytes(), _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = ", ".join(filter(None, [error.context, error.problem]))
        raise InputError(f"{path}{line}: not valid YAML ({cause}).") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def short(key: Any) -> str:
    """An option's name in the shortest of the spellings that ``fit`` takes."""
    return str(key).lstrip("-").replace(".init_args", "")


def mapping(value: Any, where: str, required: Collection[str] = (), optional: Collection[str] | None = None) -> dict:
    """A mapping with the required keys and, if ``optional`` is given, no others than those. Nothing is an empty one."""
    value = {} if value is None else value
    require(isinstance(value, Mapping), f"{where} must be a mapping of names to values, not {quoted([value])}.")
    if optional is not None:
        known = [*required, *optional]
        unknown = [key for key in value if key not in known]
        require(not unknown, f"{where} has {quoted(unknown)}, but takes only {quoted(known)}.")
    missing = [key for key in required if value.get(key) in (None, [], {})]
    require(not missing, f"{where} needs {quoted(missing)}.")
    return dict(value)


def flags(options: Mapping[Any, Any]) -> list[str]:
    """Dotted keys as flags. A class comes before its options.

    >>> flags({"model.dropout": 0.2, "model": "LSTM"})
    ['--model=LSTM', '--model.dropout=0.2']
    """
    keys = sorted(options, key=lambda key: str(key).count("."))
    return [f"--{str(key).lstrip('-')}={_flag_value(options[key])}" for key in keys]


def _flag_value(value: Any) -> str:
    if isinstance(value, str):
        return value
    dumped = yaml.safe_dump(value, default_flow_style=True, sort_keys=False, allow_unicode=True, width=float("inf"))
    return dumped.removesuffix("...\n").strip()


def run_flags(run: Any, data: Any, path: Path, where: str) -> list[str]:
    """The flags for a run config in the file at ``path``: a config's path, or options with such a path as ``config``.

    ``data``, if there is any, goes over the config's, and under the options.
    """
    options = {"config": run} if isinstance(run, str) else mapping(run, where)
    first = []
    if (config := options.pop("config", None)) is not None:
        first += [f"--config={_beside(path, config, where)}"]
    if isinstance(data, str) and data.endswith((".yaml", ".yml")):
        data = str(_beside(path, data, where))
    return [*first, *flags({} if data is None else {"data": data}), *flags(options)]


def _beside(path: Path, name: Any, where: str) -> Path:
    found = path.absolute().parent / Path(str(name)).expanduser()
    require(
        found.is_file(),
        f"{where}: there is no config file {found}.\n"
        f"Give a path relative to {path.name}, or write the config in place, as in {{model: LSTM}}.",
    )
    return found
