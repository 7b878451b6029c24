"""Reads a cluster's *-site.xml files, as Hadoop's own Configuration does."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote, urljoin, urlsplit
from xml.etree import ElementTree

from crawltune.errors import BadInputError, describe

SITE_FILES = ("core-site.xml", "hdfs-site.xml", "yarn-site.xml", "mapred-site.xml")
VARIABLE = re.compile(r"\$\{([^${}\s]+)\}")
MAX_SUBSTITUTIONS = 20  # as in Hadoop's Configuration
MAX_INCLUDES = 20


class _Property(NamedTuple):
    name: str
    value: str
    is_final: bool


def conf_folder() -> Path | None:
    if folder := os.environ.get("HADOOP_CONF_DIR"):
        return Path(folder)
    return Path(home, "etc/hadoop") if (home := os.environ.get("HADOOP_HOME")) else None


def _fetched(url: str) -> bytes:
    if url.startswith("file:"):
        return Path(unquote(urlsplit(url).path)).read_bytes()
    from crawltune.support.certificates import direct_session

    response = direct_session().get(url, timeout=10)  # whose errors are OSErrors
    response.raise_for_status()
    return response.content


def _parsed(url: str) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(_fetched(url))
    except ElementTree.ParseError as error:
        raise BadInputError(f"Cannot read {url}: {error}. Check HADOOP_CONF_DIR.") from None


def _included(include: ElementTree.Element, url: str, depth: int) -> Iterator[_Property]:
    """The fallback counts only if the file cannot be had."""
    href = include.get("href", "")
    target = urljoin(url, href if ":" in href else quote(href))
    if depth > MAX_INCLUDES:
        raise BadInputError(f"{url} includes itself, by way of {href}.")
    try:
        root = _parsed(target)
    except OSError:
        fallback = next((child for child in include if child.tag.endswith("fallback")), None)
        if fallback is None:
            raise BadInputError(f"Cannot read {target}, which {url} includes without a fallback.") from None
        return _properties(fallback, url, depth)
    return _properties(root, target, depth + 1)


def _properties(parent: ElementTree.Element, url: str, depth: int = 0) -> Iterator[_Property]:
    for element in [parent] if parent.tag == "property" else parent:
        if element.tag == "property":
            name, value, final = (element.findtext(key) or element.get(key, "") for key in ("name", "value", "final"))
            yield _Property(name.strip(), value.strip(), final == "true")
        elif element.tag.rpartition("}")[2] == "include":
            yield from _included(element, url, depth)
        else:
            yield from _properties(element, url, depth)


def _site_file(path: Path) -> Iterator[_Property]:
    try:
        return _properties(_parsed(url := path.absolute().as_uri()), url)
    except FileNotFoundError:
        return iter(())
    except OSError as error:
        raise BadInputError(f"Cannot read {describe(error)}. Check HADOOP_CONF_DIR.") from None


def split_address(address: str) -> tuple[str, str]:
    """The host and the port, which may be empty."""
    host, colon, port = address.rpartition(":")
    return (host, port) if colon and not address.endswith("]") else (address, "")


class HadoopConf:
    """Empty where the environment names no Hadoop."""

    def __init__(self) -> None:
        folder = conf_folder()
        self._values: dict[str, str] = {}
        self.final = set[str]()  # which neither a later file nor a job can change
        for name, value, is_final in (each for file in SITE_FILES if folder for each in _site_file(folder / file)):
            if value and name not in self.final:
                self._values[name] = value
            if is_final:
                self.final.add(name)

    def get(self, name: str, default: str = "") -> str:
        value = self._values.get(name) or default
        for _ in range(MAX_SUBSTITUTIONS):
            value = VARIABLE.sub(self._substitute, value)
        return value

    def _substitute(self, match: re.Match[str]) -> str:
        if match[1].startswith("env."):
            name, mark, default, *_ = *re.split("(:?-)", match[1].removeprefix("env."), maxsplit=1), "", ""
            value = os.environ.get(name)
            if value or (value is not None and mark != ":-"):  # as in a shell, only `:-` replaces an empty value
                return value
            return default if mark else match[0]
        return self._values.get(match[1], match[0])

    def items(self, name: str) -> list[str]:
        return [item.strip() for item in self.get(name).split(",") if item.strip()]

    def https_only(self, policy: str) -> bool:
        return self.get(policy).upper() == "HTTPS_ONLY"

    def host(self, name: str, default: str) -> str:
        """The host of an address, unless that is not set or is only something to bind to."""
        if unset := VARIABLE.search(address := self.get(name)):
            raise BadInputError(f"{name} in HADOOP_CONF_DIR needs {unset[1]}, which is not set.")
        host = split_address(address)[0]
        return default if host in ("", "0.0.0.0") else host

    def address(self, name: str, default_host: str, default_port: int) -> str:
        return f"{self.host(name, default_host)}:{split_address(self.get(name))[1] or default_port}"
