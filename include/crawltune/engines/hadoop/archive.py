"""Packs this Python and crawltune into an archive that YARN unpacks on workers that have neither.

    bin/python       a script that starts the interpreter, wherever the archive lies
    bin/interpreter
    lib/             the standard library, and libpython if the interpreter needs it
    packages/        crawltune and the distributions that tasks import

The workers need the same processor type as this machine, and the system libraries that its Python links to.
"""

from __future__ import annotations

import hashlib
import os
import py_compile
import re
import sys
import sysconfig
import tarfile
import tempfile
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from importlib import metadata
from importlib.util import cache_from_source
from pathlib import Path
from typing import IO

from isal import igzip

from crawltune.engines.hadoop.engine import on_hdfs
from crawltune.errors import CrawlError
from crawltune.storage.fs import Files
from crawltune.support.extras import how_to_install, requirements_of

DRIVER_ONLY = {"alembic", "click", "optuna", "psycopg2-binary", "rich", "sqlalchemy"}
UNUSED_IN_STDLIB = re.compile(r"(site|dist)-packages|config-.*|test|idlelib|tkinter|turtledemo|ensurepip|lib2to3")
UNUSED_SUFFIXES = {".a", ".h", ".pxd", ".pxi", ".pyc", ".pyi", ".pyx"}
LAUNCHER = """#!/bin/sh
root=$(cd "${0%/*}/.." && pwd -P)
export PYTHONHOME="$root" PYTHONPATH="$root/packages" PYTHONNOUSERSITE=1 PYTHONDONTWRITEBYTECODE=1
export LD_LIBRARY_PATH="$root/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
exec "$root/bin/interpreter" "$@"
"""


def task_distributions(extras: Collection[str] = ()) -> dict[str, metadata.Distribution]:
    """What crawltune requires, directly or not, with only these extras, and without what only the driver imports."""
    try:
        waiting = list(metadata.requires("crawltune") or ())
    except metadata.PackageNotFoundError:
        raise CrawlError("To be packed, crawltune must be installed: run `pip install .` in its folder.") from None
    extra_of = {each: name for name in extras for each in requirements_of(name)}
    waiting += extra_of
    found: dict[str, metadata.Distribution] = {}
    while waiting:
        requirement, _, marker = waiting.pop().partition(";")
        name = re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()
        if name in found or name in DRIVER_ONLY or re.search(r"\bextra\b", marker):
            continue
        try:
            found[name] = metadata.distribution(name)
        except metadata.PackageNotFoundError:
            if marker:  # meant for another Python or system
                continue
            cure = (
                f"Run {how_to_install(extra_of[requirement])}" if requirement in extra_of else "Install crawltune again"
            )
            raise CrawlError(f"Cannot pack {name}, which is not installed. {cure}.") from None
        waiting += found[name].requires or ()
    return found


def _tree(folder: Path, name: str) -> Iterator[tuple[str, Path]]:
    for path in folder.rglob("*"):
        yield f"{name}/{path.relative_to(folder)}", path


def _interpreter() -> Iterator[tuple[str, Path]]:
    # A virtual environment's python is a link to the real one, or a copy of it.
    yield "bin/interpreter", Path(sys.executable).resolve()
    if sysconfig.get_config_var("Py_ENABLE_SHARED"):
        library = sysconfig.get_config_var("INSTSONAME")
        for folder in (sysconfig.get_config_var("LIBDIR"), Path(sys.base_prefix, "lib")):
            yield f"lib/{library}", Path(folder, library)
    stdlib = Path(os.__file__).parent
    for path in stdlib.iterdir():
        if not UNUSED_IN_STDLIB.fullmatch(path.name):
            name = f"{sys.platlibdir}/{stdlib.name}/{path.name}"
            yield from _tree(path, name) if path.is_dir() else [(name, path)]


def _contents(extras: Collection[str]) -> dict[str, Path]:
    """Each name in the archive, and the file that it is copied from."""
    # By its place rather than its record, which for an editable install lists no code.
    members = [*_interpreter(), *_tree(Path(__file__).parents[2], "packages/crawltune")]
    for distribution in task_distributions(extras).values():
        for file in distribution.files or ():
            if ".." not in file.parts and "tests" not in file.parts:
                members.append((f"packages/{file}", Path(str(file.locate()))))
    # Fetch reads its own version from this.
    members += [(f"packages/{f}", Path(f.locate())) for f in metadata.files("crawltune") or () if f.name == "METADATA"]
    return {name: path for name, path in sorted(members) if path.suffix not in UNUSED_SUFFIXES and path.is_file()}


def _digest(contents: dict[str, Path]) -> str:
    digest = hashlib.sha256(LAUNCHER.encode())
    for name, path in contents.items():
        with path.open("rb") as file:
            digest.update(name.encode() + b"\0" + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def _for_anyone(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    member.uid = 0
    member.gid = 0
    member.uname = ""
    member.gname = ""
    member.mtime = int(member.mtime)
    return member


def _pack(contents: dict[str, Path], output: IO[bytes]) -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        igzip.IGzipFile(fileobj=output, mode="wb") as compressed,  # type: ignore[no-untyped-call]
        tarfile.open(fileobj=compressed, mode="w|", dereference=True) as archive,
    ):
        launcher = Path(scratch, "python")
        compiled = os.path.join(scratch, "compiled")
        launcher.write_text(LAUNCHER)
        launcher.chmod(0o755)
        archive.add(launcher, "bin/python", filter=_for_anyone)
        for name, path in contents.items():
            archive.add(path, name, filter=_for_anyone)
            # Tasks may not write to the unpacked archive, so each would compile all that it imports.
            if path.suffix == ".py":
                with suppress(py_compile.PyCompileError):
                    mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
                    py_compile.compile(str(path), compiled, name, doraise=True, optimize=0, invalidation_mode=mode)
                    archive.add(compiled, cache_from_source(name, optimization=""), filter=_for_anyone)


def build_and_upload(files: Files, say: Callable[[str], None], extras: Collection[str] = ()) -> str:
    """Put the archive in that HDFS folder unless it is there, and return the value for `hadoop.python.archive`."""
    present = on_hdfs(files).names("")
    contents = _contents(extras)
    name = f"crawltune-python-{_digest(contents)}.tar.gz"
    if name in present:
        say(f"{name} is already there.")
    else:
        draft = f".{uuid.uuid4().hex}.tmp"
        files.publish(draft, b"")  # a folder that is closed to this user shows now, not after the packing
        try:
            say(f"Packing {len(contents):,} files.")
            with files.create(draft) as output:
                _pack(contents, output)
                say(f"Uploading {output.tell() / 1e6:.0f} MB.")
            files.rename(draft, name)
        finally:
            files.delete(draft)
    return f"{files.location.rstrip('/')}/{name}"
