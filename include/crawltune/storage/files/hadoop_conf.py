"""Reads a cluster's *-site.xml files, to find its web addresses."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from crawltune.errors import BadInputError

SITE_FILES = ("core-site.xml", "hdfs-site.xml", "yarn-site.xml", "mapred-site.xml")
INCLUDE = "{http://www.w3.org/2001/XInclude}include"
VARIABLE = re.compile(r"\$\{([^${}\s]+)\}")
MAX_SUBSTITUTIONS = 20  # as in Hadoop's Configuration


def conf_folder() -> Path | None:
    if folder := os.environ.get("HADOOP_CONF_DIR"):
        return Path(folder)
    return Path(home, "etc/hadoop") if (home := os.environ.get("HADOOP_HOME")) else None


def _properties(path: Path) -> Iterator[tuple[str, str]]:
    try:
        root = ElementTree.parse(path).getroot()
    except FileNotFoundError:
        return
    except (OSError, ElementTree.ParseError) as error:
        raise BadInputError(f"Cannot read {path}: {error}. Check HADOOP_CONF_DIR.") from None
    for element in root.iter():
        if element.tag == INCLUDE:
            yield from _properties(path.parent / element.get("href", ""))
        elif element.tag == "property":
            yield element.findtext("name", "").strip(), element.findtext("value", "").strip()


def split_address(address: str) -> tuple[str, str]:
    """The host and the port, which may be empty."""
    host, colon, port = address.rpartition(":")
    return (host, port) if colon and not address.endswith("]") else (address, "")


class HadoopConf:
    """Empty where the environment names no Hadoop."""

    def __init__(self) -> None:
        folder = conf_folder()
        self._values = dict(pair for name in SITE_FILES for pair in _properties(folder / name)) if folder else {}

    def get(self, name: str, default: str = "") -> str:
        value = self._values.get(name) or default
        for _ in range(MAX_SUBSTITUTIONS):
            value = VARIABLE.sub(self._substitute, value)
        return value

    def _substitute(self, match: re.Match[str]) -> str:
        if match[1].startswith("env."):
            name, has_default, default = match[1].removeprefix("env.").partition(":-")
            return os.environ.get(name) or (default if has_default else match[0])
        return self._values.get(match[1], match[0])

    def items(self, name: str) -> list[str]:
        return [item.strip() for item in self.get(name).split(",") if item.strip()]

    def https_only(self, policy: str) -> bool:
        return self.get(policy).upper() == "HTTPS_ONLY"

    def host(self, name: str, default: str) -> str:
        """The host of an address, unless that is not set or is only something to bind to."""
        host = split_address(self.get(name))[0]
        return default if host in ("", "0.0.0.0") else host

    def address(self, name: str, default_host: str, default_port: int) -> str:
        return f"{self.host(name, default_host)}:{split_address(self.get(name))[1] or default_port}"
