"""The required packages are those that are imported, at versions that the tests have run on."""

import configparser
import sys
from importlib.metadata import packages_distributions

import grimp
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.making import REPOSITORY


def declared(section, key):
    (parser := configparser.ConfigParser()).read(REPOSITORY / "setup.cfg")
    return {canonicalize_name(one.name): one for one in map(Requirement, parser[section][key].split())}


def test_each_lower_bound_is_the_version_that_make_test_oldest_installs():
    lines = (
        line.split("==") for line in (REPOSITORY / "constraints-oldest.txt").read_text().splitlines() if "==" in line
    )
    pinned = {canonicalize_name(name): Version(version) for name, version in lines}
    required = declared("options", "install_requires")
    lowest = {
        name: Version(part.version) for name, one in required.items() for part in one.specifier if part.operator == ">="
    }
    assert lowest == {name: pinned[name] for name in required}


def test_colab_keeps_the_versions_that_it_has():
    colab = {"torch": "2.11.0", "numpy": "2.1.3", "transformers": "5.21.0", "huggingface-hub": "1.33.0"}
    colab |= {"pyarrow": "23.0.0", "datasets": "4.8.0", "pandas": "2.2.2", "scikit-learn": "1.6.1"}
    required = declared("options", "install_requires")
    assert [name for name, version in colab.items() if version not in required[name].specifier] == []


def test_what_is_required_is_what_is_imported():
    graph, packages = (
        grimp.build_graph("uq_nlp", include_external_packages=True, cache_dir=None),
        packages_distributions(),
    )
    outside = {name for name in graph.modules if name.split(".")[0] not in {"uq_nlp", *sys.stdlib_module_names}}
    of_extras = {"ray", "optuna", "sqlalchemy"}
    imported = {canonicalize_name(packages[name][0]) for name in outside - of_extras}
    used_by_others = {"defusedxml", "jsonargparse", "onnxscript", "tensorboard"}  # By openpyxl, Lightning and PyTorch.
    assert imported | used_by_others == declared("options", "install_requires").keys()
