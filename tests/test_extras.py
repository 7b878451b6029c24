"""Advice on installing names only what exists."""

import re
import shlex
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from crawltune.errors import BadInputError
from crawltune.storage import fs as files

ROOT = Path(__file__).parents[1]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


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
