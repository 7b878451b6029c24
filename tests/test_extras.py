"""Advice on installing names only what exists, and what the package requires fits Airflow's constraints."""

import re
import shlex
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from crawltune.errors import BadInputError
from crawltune.storage import fs as files
from tests.installing import constraints

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]


def advice(monkeypatch):
    monkeypatch.setattr(files, "find_spec", lambda name: None)
    with pytest.raises(BadInputError) as raised:
        files.open_files("s3://bucket/crawl")
    return shlex.split(str(raised.value).split("`")[1])


def test_the_command_installs_the_extras_libraries_for_this_python(monkeypatch):
    words = advice(monkeypatch)
    assert sys.executable in words
    assert list(map(Requirement, words[-2:])) == list(map(Requirement, EXTRAS["s3"]))


def test_without_an_installation_the_command_names_the_checkout(monkeypatch):
    monkeypatch.setattr(metadata, "requires", lambda name: metadata.distribution("not-installed").requires)
    assert advice(monkeypatch)[-1] == ".[s3]"


def test_no_message_names_crawltune_as_a_package_to_download():
    sources = (ROOT / "include").rglob("*.py")
    assert [path.name for path in sources if re.search(r"crawltune\[", path.read_text())] == []


@pytest.mark.parametrize(("version", "known"), [("3.2.1", ["apprise"]), ("3.3.1", [])])
def test_the_requirements_allow_airflows_pins(version, known):
    lines = constraints(version).read_text().splitlines()
    pins = {canonicalize_name(name): pin for name, _, pin in (line.partition("==") for line in lines) if pin}
    wanted = map(Requirement, [*PROJECT["dependencies"], *(each for extra in EXTRAS.values() for each in extra)])
    pinned = [(each, pin) for each in wanted if (pin := pins.get(canonicalize_name(each.name)))]
    assert len(pinned) > 20
    assert [each.name for each, pin in pinned if pin not in each.specifier] == known
