"""Find Java 17, and fetch Hadoop's jars with Maven."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from layout import SOURCE, ClusterError, Layout, log_tail

# The only release that Hadoop 3.5's servers support.
JAVA_VERSION = "17"
JAVA_FOLDERS = {"/usr/lib/jvm": "*17*", "/Library/Java/JavaVirtualMachines": "*17*/Contents/Home"}


def find_java_home() -> Path:
    """Return JAVA_HOME if it is set, or else the first Java 17 on the PATH or in the usual folders."""
    if chosen := os.environ.get("JAVA_HOME"):
        home = Path(chosen).absolute()
        version = _java_properties(home / "bin/java").get("java.specification.version")
        if version != JAVA_VERSION:
            found = f"is Java {version}" if version else "has no working bin/java"
            raise ClusterError(f"Java 17 is needed, but JAVA_HOME ({chosen}) {found}; correct it or unset it")
        return home
    candidates = [Path(java)] if (java := shutil.which("java")) else []
    for folder, pattern in JAVA_FOLDERS.items():
        candidates += sorted(Path(folder).glob(f"{pattern}/bin/java"))
    for candidate in candidates:
        properties = _java_properties(candidate)
        if properties.get("java.specification.version") == JAVA_VERSION:
            return Path(properties["java.home"])
    raise ClusterError("Java 17 was not found; install it, or set JAVA_HOME to where it is")


def _java_properties(java: Path) -> dict[str, str]:
    command = [str(java), "-XshowSettings:properties", "-version"]
    try:
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    except OSError:
        return {}
    return dict(re.findall(r"^\s+(\S+) = (.*)$", result.stderr, re.MULTILINE))


def jars_are_current(pom: str, home: Path) -> bool:
    installed = home / pom
    return installed.exists() and installed.read_bytes() == (SOURCE / pom).read_bytes()


def fetch_jars(pom: str, home: Path, layout: Layout, java_home: Path) -> None:
    maven = shutil.which("mvn")
    if maven is None:
        raise ClusterError("Maven is needed to fetch Hadoop's jars, but `mvn` is not on the PATH")
    # Jars of an earlier pom.xml would otherwise stay on the classpath.
    shutil.rmtree(home, ignore_errors=True)
    command = [maven, "--batch-mode", "--file", str(SOURCE / pom), f"-Dhadoop.home={home}", "package"]
    run_logged("Fetching the jars", command, layout.logs / "maven.log", {**os.environ, "JAVA_HOME": str(java_home)})
    # Written last, so that an interrupted fetch starts again.
    shutil.copyfile(SOURCE / pom, home / pom)


def run_logged(task: str, command: Sequence[str], log: Path, env: dict[str, str], timeout: float | None = None) -> None:
    """Run a command to its end, and quote its output if it fails."""
    with log.open("wb") as output:
        try:
            result = subprocess.run(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=env, timeout=timeout, check=False
            )
        except subprocess.TimeoutExpired:
            raise ClusterError(f"{task} took more than {timeout} s. {log_tail(log)}") from None
    if result.returncode != 0:
        raise ClusterError(f"{task} failed with exit code {result.returncode}. {log_tail(log)}")
