"""Start or stop a Hadoop (HDFS, YARN and JobHistory) on this machine, which keeps all its state in .hadoop/.

Needs Java 17 and Maven. After `up`, `source .hadoop/env` points a shell at the cluster.
Each shape of cluster has its own data. To start afresh, run `down` and remove .hadoop/data*.
`failover` makes the standby of a NameNode pair the active one.
"""

import argparse
import fcntl
import glob
import hashlib
import shlex
import shutil
import sys
import time
from pathlib import Path

import class_cache
import configure
import kdc
import processes
import toolchain
from daemons import DATANODE, HTTPFS, JOB_HISTORY, KDC, NAMENODE, NODE_MANAGER, Daemon, daemons_of, of_kind
from layout import STATE, ClusterError, Layout, log_tail, shell_safe
from shape import MOST_NODES, Shape, last_started, suffix
from web import Web

READY_SECONDS = 180
# A NodeManager with a running job dawdles for longer, but has nothing to save by then.
STOP_SECONDS = 5


def up(layout: Layout, shape: Shape) -> None:
    java_home = toolchain.find_java_home()
    last = last_started()
    if last != shape and any(_running(layout, daemon) for daemon in daemons_of(last)):
        raise ClusterError(f"A cluster with {last} is running; run `make hadoop-down` first")
    daemons = daemons_of(shape)
    missing = [daemon for daemon in daemons if not _running(layout, daemon)]
    for daemon in missing:
        daemon.check_ports()
    for folder in (layout.logs, layout.pids, layout.data / "tmp"):
        folder.mkdir(parents=True, exist_ok=True)
    poms = [("pom.xml", layout.home), *[("httpfs-pom.xml", layout.httpfs)] * shape.httpfs]
    for pom, home in [*poms, *[("native-pom.xml", layout.native)] * shape.secure]:
        if not toolchain.jars_are_current(pom, home):
            if len(missing) < len(daemons):
                raise ClusterError(f"{pom} has changed since the running cluster started; run `down` first")
            _say(f"Fetching the jars of {pom} with Maven")
            toolchain.fetch_jars(pom, home, layout, java_home)
    configure.write_conf(layout, shape)
    shape.record()
    try:
        _start(Web(layout, shape), java_home, missing)
    except BaseException:
        _stop(layout, missing)
        raise
    configure.write_env(layout, shape, java_home)
    _say("Hadoop is up: HDFS http://127.0.0.1:9870, YARN http://127.0.0.1:8088, JobHistory http://127.0.0.1:19888")
    if shape.secure and not layout.native_library.exists():
        _say("Jobs with reducers fail here: a secure shuffle needs libhadoop.so, and Maven has none for this system")
    _say(f"To use it: source {shlex.quote(str(STATE / 'env'))}")


def down(layout: Layout, shape: Shape) -> None:
    was_up = any(_running(layout, daemon) for daemon in daemons_of(shape))
    _stop(layout, daemons_of(shape))
    _say("Hadoop is down" if was_up else "Hadoop was not running")


def failover(layout: Layout, shape: Shape) -> None:
    web = Web(layout, shape)
    active = web.active_namenode()
    namenodes = [daemon.node for daemon in of_kind(daemons_of(shape), NAMENODE) if _running(layout, daemon)]
    if not shape.ha or not (standbys := [node for node in namenodes if node != active]):
        raise ClusterError("No NameNode stands by; run `make hadoop-up HA=1` first")
    java_home = toolchain.find_java_home()
    if active:
        _ha_admin(web, java_home, "-transitionToStandby", f"nn{active}")
    _activate(web, java_home, standbys[0])


def _activate(web: Web, java_home: Path, node: int) -> None:
    # Without --forceactive it asks the other NameNode, which may be dead.
    _ha_admin(web, java_home, "-transitionToActive", "--forceactive", f"nn{node}")
    _say(f"The NameNode nn{node} is active")


def _ha_admin(web: Web, java_home: Path, *arguments: str) -> None:
    env = configure.environment(web.layout, java_home)
    if web.shape.secure:
        kdc.log_in(web.layout)
        env["KRB5CCNAME"] = kdc.environment(web.layout)["KRB5CCNAME"].removeprefix("FILE:")
    command = [*_java(web, java_home, 1), "org.apache.hadoop.hdfs.tools.DFSHAAdmin", *arguments]
    toolchain.run_logged("The failover", command, web.layout.logs / "failover.log", env, READY_SECONDS)


def _format_once(web: Web, java_home: Path) -> None:
    layout = web.layout
    if not (layout.data / "name/current/VERSION").exists():
        _say("Formatting HDFS")
        # Without -force, Hadoop refuses to format over anything that is already there.
        command = [*_command(web, java_home, NAMENODE), "-format", "-nonInteractive"]
        env = configure.environment(layout, java_home)
        toolchain.run_logged("Formatting HDFS", command, layout.logs / "format.log", env, READY_SECONDS)
    if web.shape.ha and not (layout.data / "name2").exists():
        shutil.copytree(layout.data / "name", layout.data / "name2")


def _start(web: Web, java_home: Path, missing: list[Daemon]) -> None:
    layout, shape = web.layout, web.shape
    daemons = daemons_of(shape)

    def launch(group: list[Daemon]) -> None:
        for daemon in group:
            if daemon in missing:
                _say(f"Starting the {daemon.name}")
                env = configure.environment(layout, java_home) | (kdc.environment(layout) if daemon == KDC else {})
                processes.start(_command(web, java_home, daemon), env, _log(layout, daemon), _pid_file(layout, daemon))

    if shape.secure:
        kdc.create_once(layout)
        launch([KDC])
        _wait_for(web, [KDC], watch=[KDC])
    _format_once(web, java_home)
    for daemon in missing:
        # A new NodeManager deletes the only record of the containers that a crashed one left.
        for container in _containers(layout, daemon):
            container.kill()
    first = [daemon for daemon in daemons if daemon not in (KDC, JOB_HISTORY)]
    launch(first)
    _wait_for(web, of_kind(daemons, NAMENODE), watch=first)
    # A standby does not read the last, open edit log, so two of them may wait in safe mode for deleted blocks.
    if shape.ha and not web.active_namenode():
        _activate(web, java_home, 1)
    _wait_for(web, of_kind(daemons, DATANODE), watch=first)
    _make_folders(web)
    launch([JOB_HISTORY])
    _wait_for(web, daemons, watch=daemons)
    if not class_cache.is_current(layout, java_home):
        class_cache.clear(layout)
        if not shape.secure:  # the first job has no ticket
            _say("Running a first job, to archive the classes that jobs load")
            class_cache.build(layout, java_home, web)


def _make_folders(web: Web) -> None:
    # JobHistory would create these itself, but closed to every other user who submits a job.
    for folder in ("/tmp", "/tmp/hadoop-yarn", "/tmp/hadoop-yarn/staging", "/tmp/hadoop-yarn/staging/history"):
        web.make_hdfs_folder(folder, "1777")
    web.make_hdfs_folder(configure.crawls_folder(), "755")
    for user in (kdc.USER, kdc.CRAWLER) if web.shape.secure else ():
        web.make_hdfs_folder(configure.crawls_folder(user), "755")
        for folder in (f"/user/{user}", configure.crawls_folder(user)):
            web.webhdfs("PUT", folder, op="SETOWNER", owner=user)


def _wait_for(web: Web, daemons: list[Daemon], watch: list[Daemon]) -> None:
    layout = web.layout
    deadline = time.monotonic() + READY_SECONDS
    for daemon in daemons:
        while not daemon.is_ready(web):
            # After the pause, because a new process has no command line for its first moments.
            time.sleep(0.25)
            for other in watch:
                if not _running(layout, other):
                    raise ClusterError(f"The {other.name} died. {log_tail(_log(layout, other))}")
            if time.monotonic() > deadline:
                tail = log_tail(_log(layout, daemon))
                raise ClusterError(f"The {daemon.name} was not ready after {READY_SECONDS} s. {tail}")


def _stop(layout: Layout, daemons: list[Daemon]) -> None:
    for daemon in reversed(daemons):
        # Noted first, because the NodeManager deletes their pid files on its way out.
        containers = _containers(layout, daemon)
        if process := _running(layout, daemon):
            process.stop(STOP_SECONDS)
        _pid_file(layout, daemon).unlink(missing_ok=True)
        for container in containers + _containers(layout, daemon):
            container.kill()


def _containers(layout: Layout, daemon: Daemon) -> list[processes.Process]:
    """Each container leads its own process group, so it outlives a NodeManager that crashed."""
    if daemon.kind != NODE_MANAGER.kind:
        return []
    pattern = f"containers{suffix(daemon.node)}/nmPrivate*/application_*/container_*/container_*.pid"
    # Unlike Path.glob, this tolerates a folder that vanishes while it looks.
    pid_files = [layout.data / name for name in glob.glob(pattern, root_dir=layout.data)]
    return [container for path in pid_files if (container := processes.recorded(path, marker=path.stem))]


def _usual_jars(layout: Layout) -> list[Path]:
    return [layout.share / each for each in ("hdfs", "common/*", "common/lib/*")]


def _java(web: Web, java_home: Path, node: int, *own_jars: Path) -> list[str]:
    layout = web.layout
    jars = own_jars or _usual_jars(layout)
    options = ["-Xmx1g", f"-Djava.io.tmpdir={layout.data}/tmp", *configure.JVM_OPTIONS]
    options += configure.realm_options(layout, web.shape)
    return [str(java_home / "bin/java"), *options, "-cp", ":".join(map(str, [layout.conf_of(node), *jars]))]


def _command(web: Web, java_home: Path, daemon: Daemon) -> list[str]:
    layout = web.layout
    if daemon == KDC:
        return [kdc.program("krb5kdc"), "-n", "-P", f"{layout.kerberos}/{_marker(daemon)}"]
    if daemon == HTTPFS:
        folders = {"home": layout.httpfs, "config": layout.conf, "log": layout.logs, "temp": layout.data / "tmp"}
        options = [f"-Dhttpfs.{name}.dir={folder}" for name, folder in folders.items()]
        return [*_java(web, java_home, 1, layout.httpfs / "lib/*"), *options, _marker(daemon), daemon.main_class]
    if web.shape.secure and daemon.kind == NODE_MANAGER.kind:  # see native-pom.xml
        java = _java(web, java_home, daemon.node, layout.native, *_usual_jars(layout))
        return [*java, f"-Djava.library.path={layout.native_library.parent}", _marker(daemon), daemon.main_class]
    return [*_java(web, java_home, daemon.node), _marker(daemon), daemon.main_class]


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
    parser.add_argument("action", choices=("up", "down", "failover"))
    parser.add_argument("--nodes", type=int, default=1, choices=range(1, MOST_NODES + 1))
    parser.add_argument("--ha", action="store_true", help="a pair of NameNodes")
    parser.add_argument("--httpfs", action="store_true", help="an HttpFS gateway")
    parser.add_argument("--secure", action="store_true", help="Kerberos, with a KDC of its own")
    options = vars(parser.parse_args())
    action = options.pop("action")
    if options["secure"] and options["httpfs"]:
        parser.error("HttpFS is not set up for Kerberos here; choose one of them")
    try:
        STATE.mkdir(exist_ok=True)
        with (STATE / "lock").open("w") as lock:
            # Two test runs may call `up` at once.
            fcntl.flock(lock, fcntl.LOCK_EX)
            shape = Shape(**options) if action == "up" else last_started()
            layout = Layout(STATE if action == "down" else shell_safe(STATE), shape.data_name)
            {"up": up, "down": down, "failover": failover}[action](layout, shape)
    except (ClusterError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("interrupted")


if __name__ == "__main__":
    main()
