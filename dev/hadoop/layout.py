"""Where the cluster keeps its files, and the error that its commands report."""

import hashlib
import os
import platform
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parent
STATE = SOURCE.parents[1] / ".hadoop"


class ClusterError(Exception):
    """A failure whose message tells the user the cause."""


@dataclass(frozen=True)
class Layout:
    root: Path
    data_name: str = "data"

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def conf(self) -> Path:
        return self.home / "etc/hadoop"

    @property
    def share(self) -> Path:
        return self.home / "share/hadoop"

    @property
    def class_cache(self) -> Path:
        return self.home / "class-cache"

    @property
    def data(self) -> Path:
        return self.root / self.data_name

    @property
    def httpfs(self) -> Path:
        return self.root / "httpfs"

    @property
    def native(self) -> Path:
        return self.root / "native"

    @property
    def native_library(self) -> Path:
        """There is none for a system other than Linux."""
        machine = platform.machine().replace("x86_64", "amd64")
        return self.native / f"nativelib/{platform.system()}-{machine}/libhadoop.so"

    @property
    def kerberos(self) -> Path:
        return self.root / "kerberos"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def pids(self) -> Path:
        return self.root / "pids"

    def conf_of(self, node: int) -> Path:
        return self.conf if node == 1 else self.home / f"etc/node{node}"

    def client_classpath(self) -> str:
        folders = sorted({jar.parent for jar in self.share.rglob("*.jar")})
        return ":".join([str(self.conf), *(f"{folder}/*" for folder in folders)])


def shell_safe(folder: Path) -> Path:
    """Return `folder`, or a link to it if YARN, which puts paths into shell commands unquoted, would trip on it."""
    if _is_plain(folder):
        return folder
    temporary = Path(tempfile.gettempdir())
    private = (temporary if _is_plain(temporary) else Path("/tmp")) / f"crawltune-hadoop-{os.getuid()}"
    private.mkdir(mode=0o700, exist_ok=True)
    status = private.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise ClusterError(f"{private} must be a folder that only you can use; remove it or set TMPDIR")
    link = private / hashlib.sha256(bytes(folder)).hexdigest()[:12]
    if not link.is_symlink():
        link.symlink_to(folder)
    return link


def _is_plain(path: Path) -> bool:
    return re.fullmatch(r"[A-Za-z0-9_./-]+", str(path)) is not None


def log_tail(log: Path, lines: int = 15) -> str:
    text = log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""
    # Stack frames would crowd out the messages that name the cause.
    messages = [line[:300] for line in text.splitlines() if line.strip() and not line.startswith("\t")]
    return "\n  ".join([f"The end of {log}:", *messages[-lines:]])
