"""Checks what was typed into a form, which must not reach the workers' files or programs."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from crawltune.airflow.section import dags_folder, definitions_folder
from crawltune.config import Settings, load_settings
from crawltune.config.table import FUNCTION_SETTINGS, RULE_FILES, SETTINGS
from crawltune.errors import BadInputError
from crawltune.model.values import Value
from crawltune.storage.fs import SCHEMES
from crawltune.support.textfile import expanded

_RESERVED = (
    "storage.",
    "metadata.",
    "airflow.",
    "hadoop.python",
    "hadoop.webhdfs",
    "hadoop.work",
    "http.proxy.",
    "index.",
    "sync.",
    "notify.url",
)


def input_folders(site: Settings) -> list[str]:
    named = [folder.strip().rstrip("/") for folder in site.airflow.input_folders.split(",") if folder.strip()]
    return named or [str(dags_folder().parent / "include")]


class Folders(NamedTuple):
    """Where a run's params may name files."""

    inputs: list[str]
    fixed: list[str]  # those that are the same for every task
    of_bundle: list[str]  # which a versioned bundle has anew after each push

    @classmethod
    def of(cls, site: Settings, task_instance: Any) -> Folders:
        bundle = getattr(task_instance, "bundle_instance", None)
        root = Path(bundle.path).resolve() if bundle else None
        own = [str(root / "include"), str(root.parent / "include")] if root else []
        inputs = input_folders(site) + ([] if site.airflow.input_folders else own)
        fixed = [*input_folders(site), str(dags_folder()), str(definitions_folder())]
        return cls(inputs, fixed, [*own, str(root)] if root else [])

    def definition(self, path: str) -> tuple[str, str]:
        """Where this task finds it, and how to name it to a task that may run another version of the bundle."""
        found = confined(path, self.of_bundle + self.fixed)
        if any(Path(found).is_relative_to(expanded(folder).resolve()) for folder in self.fixed if "://" not in folder):
            return found, found
        return found, next(
            (os.path.relpath(found, each) for each in self.of_bundle if Path(found).is_relative_to(each)), found
        )


def confined(path: str, folders: list[str]) -> str:
    """`path` in full, if it lies in one of the folders. A relative one starts from the first that has it."""
    found = []
    for folder in folders:
        if "://" in folder:
            plain = posixpath.normpath(path.removeprefix(folder + "/"))
            if not re.search(r"^/|^\.\.(/|$)|[%?#:]", plain):
                found.append(f"{folder}/{plain}")
        elif "://" not in (local := path.removeprefix("file://")) and "\0" not in local:
            root = expanded(folder).resolve()
            if (resolved := (root / local).resolve()).is_relative_to(root):
                found.append(str(resolved))
    if not found:
        raise BadInputError(f"{path!r:.200} lies outside {', '.join(dict.fromkeys(folders))} (airflow.input.folders).")
    return next((each for each in found if Path(each).exists()), found[0])


def form_seeds(seeds: str | list[object], folders: list[str]) -> str | list[str]:
    """Seed lines, or the path of a seed list. The form gives a list even for one path, and keeps blank lines."""
    from crawltune.seeds.lines import is_bare_host

    lines = seeds.splitlines() if isinstance(seeds, str) else [str(line) for line in seeds]
    filled = [line.strip() for line in lines if line.strip()]
    if len(filled) != 1 or ("://" in filled[0] and not filled[0].startswith(SCHEMES)):
        return lines
    path = confined(filled[0], folders)
    is_host = is_bare_host(filled[0]) and not filled[0].lower().endswith((".txt", ".csv", ".tsv"))
    return lines if is_host and not Path(path).exists() else path


def _is_reserved(name: str) -> bool:
    is_path = name in SETTINGS and SETTINGS[name].is_path and name not in RULE_FILES
    return is_path or name.startswith(_RESERVED) or name in FUNCTION_SETTINGS


def form_unset(names: list[str]) -> list[str]:
    """What a form may not set, it may not take away either."""
    for name in filter(_is_reserved, map(str.strip, names)):
        raise BadInputError(f"A form cannot unset {name}. Use a crawl definition, or the command line.")
    return names


def form_settings(table: Mapping[str, object], folders: list[str]) -> dict[str, Value]:
    given = load_settings(None, table).given
    for name, value in given.items():
        if name in RULE_FILES:
            # Loading made a relative path start from this process's folder, which means nothing to the user.
            given[name] = value and confined(str(value).removeprefix(f"{Path.cwd()}/"), folders)
        elif _is_reserved(name):
            raise BadInputError(
                f"A form cannot set {name}. Put it in a crawl definition, or in the file that CRAWLTUNE_CONFIG names."
            )
        elif name.startswith(("mapreduce.", "yarn.", "hadoop.")) and not re.fullmatch(
            r"-?[\w.]+", str(value), re.ASCII
        ):
            raise BadInputError(f"In a form, {name} must be a number or one word: Hadoop hands some values to a shell.")
    return given
