"""Reads the properties of a `nutch-site.xml`."""

from __future__ import annotations

import re
from xml.etree import ElementTree

from crawltune.config.table import HADOOP_PREFIXES, SETTINGS
from crawltune.errors import BadInputError
from crawltune.support.textfile import expanded

_REFERENCE = re.compile(r"\$\{([^}$\s]+)\}")
_LANGUAGE = "http.accept.language"
_MAX_SUBSTITUTIONS = 20  # as in Hadoop
# Nutch finds these on its class path, and ships them as templates.
_STOCK_FILES = {"urlfilter.regex.file": "regex-urlfilter.txt", "urlnormalizer.regex.file": "regex-normalize.xml"}


def _properties(text: str, file: str) -> dict[str, str]:
    if "<!ENTITY" in text:
        raise BadInputError(f"The settings file {file} declares XML entities, which are not expanded. Write them out.")
    try:
        root = ElementTree.fromstring(text.strip())
    except ElementTree.ParseError as error:
        raise BadInputError(f"The settings file {file} is not valid XML: {error}.") from None
    if root.tag != "configuration":
        raise BadInputError(f"{file}: the root element must be <configuration>, not <{root.tag}>.")
    found = {}
    for number, element in enumerate(root, 1):
        name, value = (element.findtext(part) or element.get(part) or "" for part in ("name", "value"))
        if element.tag != "property" or not name.strip():
            raise BadInputError(f"{file}: element {number} of <configuration> is not a <property> with a <name>.")
        found[name.strip()] = value.strip()
    return found


def _expanded(name: str, properties: dict[str, str], file: str) -> str:
    value = properties[name]
    for _ in range(_MAX_SUBSTITUTIONS):
        if not (match := _REFERENCE.search(value)):
            return value
        if match[1] not in properties and match[1] not in SETTINGS:
            raise BadInputError(f"{file}: {name} refers to {match[0]}, which is not set.")
        other = properties[match[1]] if match[1] in properties else str(SETTINGS[match[1]].default)
        value = value[: match.start()] + other + value[match.end() :]
    raise BadInputError(f"{file}: {name} refers to itself, or to too many other properties.")


def read_properties(text: str, file: str) -> tuple[dict[str, str], list[str]]:
    """The values that are settings here, and the names of those that have no effect. An empty value sets nothing."""
    properties = _properties(text, file)
    values = {}
    ignored = []
    for name in (name for name, value in properties.items() if value):
        if name not in (*SETTINGS, _LANGUAGE) and not name.startswith((*HADOOP_PREFIXES, "fields.")):
            ignored.append(name)
        elif (value := _expanded(name, properties, file)) != _STOCK_FILES.get(name):
            values[name] = value
        elif present := [each for each in (value, f"{value}.template") if expanded(file).with_name(each).exists()]:
            values[name] = present[0]
        else:
            ignored.append(f"{name} (no {value} lies beside this file)")
    if language := values.pop(_LANGUAGE, None):
        values["http.headers"] = f"{values.get('http.headers', '')}\nAccept-Language: {' '.join(language.split())}"
    return values, ignored
