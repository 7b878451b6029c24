"""Finds the Hadoop client on this machine, and runs it."""

from __future__ import annotations

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from crawltune.errors import BadInputError
from crawltune.storage.fs.hdfs import kerberos
from crawltune.storage.fs.hdfs.hadoop_conf import HadoopConf, conf_folder
from crawltune.support.textfile import expanded

MAIN_CLASS = "org.apache.hadoop.streaming.HadoopStreaming"
YARN_CLASS = "org.apache.hadoop.yarn.client.cli.ApplicationCLI"
# Runs its arguments, and kills them when its standard input closes, as it does however the driver dies. A client left
# alive could submit its job after the next driver has looked for strays.
TIED_TO_DRIVER = """
exec 3<&0
"$@" </dev/null & client=$!
(read -r _ <&3; kill -s KILL 0) & guard=$!
wait $client; status=$?
kill $guard; wait $guard 2>/dev/null
exit $status
"""


def _streaming_jar(home: Path, given: str) -> Path:
    if given:
        if not (jar := expanded(given)).is_file():
            raise BadInputError(f"hadoop.streaming.jar is {given}, which is not a file.")
        return jar.absolute()
    # Apache's layout, and then that of Bigtop and the vendors' packages.
    for folder in (home / "share/hadoop/tools/lib", home.parent / "hadoop-mapreduce"):
        for jar in sorted(folder.glob("hadoop-streaming*.jar")):
            if not jar.stem.endswith(("sources", "tests")):
                return jar
    raise BadInputError(f"There is no hadoop-streaming jar in {home}/share/hadoop/tools/lib. Set hadoop.streaming.jar.")


def _java() -> str | None:
    java_home = os.environ.get("JAVA_HOME")
    return shutil.which(os.path.join(java_home, "bin/java") if java_home else "java")


def streaming_command(streaming_jar: str) -> list[str]:
    """The command to which Streaming's arguments are added. Raises BadInputError if a part of it is missing."""
    home = _home()
    return _command(home, MAIN_CLASS, _streaming_jar(home, streaming_jar))


def kill_command(application_id: str) -> list[str]:
    """`yarn application -kill`, which speaks RPC."""
    return [*_command(_home(), YARN_CLASS), "application", "-kill", application_id]


def _home() -> Path:
    if not os.environ.get("HADOOP_HOME"):
        raise BadInputError(
            "The hadoop engine needs HADOOP_HOME, the folder of a Hadoop client. "
            "For a one-node cluster, run `make hadoop-up` and `source .hadoop/env`."
        )
    home = Path(os.environ["HADOOP_HOME"]).absolute()
    conf = conf_folder()
    if not home.is_dir():
        raise BadInputError(f"HADOOP_HOME is {home}, which is not a folder.")
    if not conf or not conf.is_dir():
        raise BadInputError(f"Hadoop's configuration is not in {conf}. Set HADOOP_CONF_DIR.")
    return home


def _command(home: Path, main_class: str, jar: Path | None = None) -> list[str]:
    java = _java()
    script = shutil.which(f"{home}/bin/hadoop")
    # The script can also learn of Java from hadoop-env.sh.
    if script and (java or subprocess.run([script, "version"], capture_output=True).returncode == 0):
        return [script, "jar", str(jar)] if jar else [script, main_class]
    if not java:
        place = f"in {os.environ['JAVA_HOME']}/bin" if os.environ.get("JAVA_HOME") else "on the PATH"
        raise BadInputError(f"Hadoop needs Java, and there is none {place}. Install it, or set JAVA_HOME.")
    share = home / "share/hadoop"
    others = [share / part / jars for part in ("hdfs", "mapreduce", "yarn") for jars in ("*", "lib/*")]
    entries = [conf_folder(), share / "common/*", share / "common/lib/*", jar, *others]
    classpath = os.pathsep.join(str(entry) for entry in entries if entry)
    return [java, *shlex.split(os.environ.get("HADOOP_CLIENT_OPTS", "")), "-cp", classpath, main_class]


class Client:
    """A running Hadoop client, which never outlives this process."""

    def __init__(self, command: list[str], user: str) -> None:
        env = {**os.environ, "HADOOP_USER_NAME": user}
        self._tickets = None
        if HadoopConf().get("hadoop.security.authentication").lower() == "kerberos":
            self._tickets = tempfile.TemporaryDirectory(prefix="crawltune-")
            env["KRB5CCNAME"] = f"{self._tickets.name}/tickets"
            try:
                kerberos.copy_tickets(env["KRB5CCNAME"])
            except kerberos.KerberosError:
                self._tickets.cleanup()
                raise
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - closed by `close`
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", TIED_TO_DRIVER, "sh", *command],
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            env=env,
            start_new_session=True,
        )

    def wait(self, seconds: float) -> tuple[int | None, str]:
        """The exit status, or None if it still runs; and what it has printed."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        descriptor = self._log.fileno()
        return self._process.returncode, os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def kill(self) -> None:
        if self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self._process.communicate()
        self._log.close()
        if self._tickets:
            self._tickets.cleanup()
