"""Start or stop a one-node Hadoop (HDFS, YARN and JobHistory) that keeps all its state in .hadoop/.

Needs Java 17 and Maven. After `up`, `source .hadoop/env` points a shell at the cluster.
To start afresh, run `down` and remove .hadoop/data.
"""

import argparse
import fcntl
import glob
import hashlib
import shlex
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import class_cache
import configure
import processes
import toolchain
from daemons import DAEMONS, DATANODE, JOB_HISTORY, NAMENODE, NODE_MANAGER, RESOURCE_MANAGER, Daemon, make_hdfs_folder
from layout import STATE, ClusterError, Layout, log_tail, shell_safe

READY_SECONDS = 180
# A NodeManager with a running job dawdles for longer, but has nothing to save by then.
STOP_SECONDS = 5


def up(layout: Layout) -> None:
    java_home = toolchain.find_java_home()
    missing = [daemon for daemon in DAEMONS if not _running(layout, daemon)]
    for daemon in missing:
        daemon.check_ports()
    for folder in (layout.logs, layout.pids, layout.data / "tmp"):
        folder.mkdir(parents=True, exist_ok=True)
    if not toolchain.jars_are_current(layout):
        if len(missing) < len(DAEMONS):
            raise ClusterError("pom.xml has changed since the running cluster started; run `down` first")
        _say("Fetching Hadoop's jars with Maven")
        toolchain.fetch_jars(layout, java_home)
    configure.write_conf(layout)
    _format_once(layout, java_home)
    try:
        _start(layout, java_home, missing)
    except BaseException:
        _stop(layout, missing)
        raise
    configure.write_env(layout, java_home)
    _say("Hadoop is up: HDFS http://127.0.0.1:9870, YARN http://127.0.0.1:8088, JobHistory http://127.0.0.1:19888")
    _say(f"To use it: source {shlex.quote(str(STATE / 'env'))}")


def down(layout: Layout) -> None:
    was_up = any(_running(layout, daemon) for daemon in DAEMONS)
    _stop(layout, DAEMONS)
    _say("Hadoop is down" if was_up else "Hadoop was not running")


def _format_once(layout: Layout, java_home: Path) -> None:
    if (layout.data / "name/current/VERSION").exists():
        return
    _say("Formatting HDFS")
    # Without -force, Hadoop refuses to format over anything that is already there.
    command = [*_command(layout, java_home, NAMENODE), "-format", "-nonInteractive"]
    env = configure.environment(layout, java_home)
    toolchain.run_logged("Formatting HDFS", command, layout.logs / "format.log", env, READY_SECONDS)


def _start(layout: Layout, java_home: Path, missing: Sequence[Daemon]) -> None:
    def launch(*daemons: Daemon) -> None:
        for daemon in daemons:
            if daemon in missing:
                _say(f"Starting the {daemon.name}")
                command, env = _command(layout, java_home, daemon), configure.environment(layout, java_home)
                processes.start(command, env, _log(layout, daemon), _pid_file(layout, daemon))

    if NODE_MANAGER in missing:
        # A new NodeManager deletes the only record of the containers that a crashed one left.
        for container in _containers(layout):
            container.kill()
    first = (NAMENODE, DATANODE, RESOURCE_MANAGER, NODE_MANAGER)
    launch(*first)
    _wait_for(layout, (NAMENODE, DATANODE), watch=first)
    # JobHistory would create these itself, but closed to every other user who submits a job.
    for folder in ("/tmp", "/tmp/hadoop-yarn", "/tmp/hadoop-yarn/staging", "/tmp/hadoop-yarn/staging/history"):
        make_hdfs_folder(folder, "1777")
    make_hdfs_folder(configure.CRAWLS, "755")
    launch(JOB_HISTORY)
    _wait_for(layout, DAEMONS, watch=DAEMONS)
    if not class_cache.is_current(layout, java_home):
        _say("Running a first job, to archive the classes that jobs load")
        class_cache.build(layout, java_home)


def _wait_for(layout: Layout, daemons: Sequence[Daemon], watch: Sequence[Daemon]) -> None:
    deadline = time.monotonic() + READY_SECONDS
    for daemon in daemons:
        while not daemon.is_ready():
            # After the pause, because a new process has no command line for its first moments.
            time.sleep(0.25)
            for other in watch:
                if not _running(layout, other):
                    raise ClusterError(f"The {other.name} died. {log_tail(_log(layout, other))}")
            if time.monotonic() > deadline:
                tail = log_tail(_log(layout, daemon))
                raise ClusterError(f"The {daemon.name} was not ready after {READY_SECONDS} s. {tail}")


def _stop(layout: Layout, daemons: Sequence[Daemon]) -> None:
    for daemon in reversed(daemons):
        # Noted first, because the NodeManager deletes their pid files on its way out.
        containers = _containers(layout) if daemon is NODE_MANAGER else []
        if process := _running(layout, daemon):
            process.stop(STOP_SECONDS)
        _pid_file(layout, daemon).unlink(missing_ok=True)
        if daemon is NODE_MANAGER:
            for container in containers + _containers(layout):
                container.kill()


def _containers(layout: Layout) -> list[processes.Process]:
    """Each container leads its own process group, so it outlives a NodeManager that crashed."""
    pattern = "containers/nmPrivate*/application_*/container_*/container_*.pid"
    # Unlike Path.glob, this tolerates a folder that vanishes while it looks.
    pid_files = [layout.data / name for name in glob.glob(pattern, root_dir=layout.data)]
    return [container for path in pid_files if (container := processes.recorded(path, marker=path.stem))]


def _command(layout: Layout, java_home: Path, daemon: Daemon) -> list[str]:
    classpath = f"{layout.conf}:{layout.share}/hdfs:{layout.share}/common/*:{layout.share}/common/lib/*"
    options = [_marker(daemon), "-Xmx1g", f"-Djava.io.tmpdir={layout.data}/tmp", *configure.JVM_OPTIONS]
    return [str(java_home / "bin/java"), *options, "-cp", classpath, daemon.main_class]


def _marker(daemon: Daemon) -> str:
    """Tell this checkout's daemon from any other, the same daemon of another checkout included."""
    return f"-Dcrawltune.daemon={daemon.name}-{hashlib.sha256(bytes(STATE)).hexdigest()[:12]}"


def _running(layout: Layout, daemon: Daemon) -> processes.Process | None:
    return processes.recorded(_pid_file(layout, daemon), _marker(daemon))


def _pid_file(layout: Layout, daemon: Daemon) -> Path:
    return layout.pids / f"{daemon.name.lower()}.pid"


def _log(layout: Layout, daemon: Daemon) -> Path:
    return layout.logs / f"{daemon.name.lower()}.log"


def _say(message: str) -> None:
    print(message, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=("up", "down"))
    action = parser.parse_args().action
    try:
        STATE.mkdir(exist_ok=True)
        with (STATE / "lock").open("w") as lock:
            # Two test runs may call `up` at once.
            fcntl.flock(lock, fcntl.LOCK_EX)
            if action == "up":
                up(Layout(shell_safe(STATE)))
            else:
                down(Layout(STATE))
    except (ClusterError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("interrupted")


if __name__ == "__main__":
    main()
