"""Runs Airflow with this checkout's DAGs and dashboard, until it is interrupted. `make airflow` and Docker call it."""

from __future__ import annotations

import argparse
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from dev import postgres
from dev.dag_runner import ROOT, environment

# A log server would listen on every interface. Without it, neither of those two opens a port.
DAEMONS = (["api-server"], ["dag-processor"], ["triggerer", "--skip-serve-logs"], ["scheduler", "--skip-serve-logs"])
START_SECONDS, STOP_SECONDS = 240, 15
RESTARTS, RESTART_SECONDS = 5, 300  # a daemon that ends more often in that time will not get better
PRIVATE, SQLITE = "private", "sqlite"
SQLITE_NAME = "airflow.db"
QUICK_ROUNDS = {
    "AIRFLOW__CRAWLTUNE__PRELOAD": "True",
    "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.2",
    "AIRFLOW__WORKERS__MIN_HEARTBEAT_INTERVAL": "1",
    "AIRFLOW__CORE__PARALLELISM": "8",
    "AIRFLOW__DAG_PROCESSOR__PARSING_PROCESSES": "1",
}


class StartError(Exception):
    pass


@dataclass
class Airflow:
    url: str
    password: str
    env: dict[str, str]
    daemons: list[subprocess.Popen[bytes]]
    has_given_up: threading.Event = field(default_factory=threading.Event)


def _secrets(home: Path) -> dict[str, str]:
    """Made once for each home. Airflow reads the login from a file of its own."""
    for name, keys in (("secrets.json", ("jwt", "api")), ("passwords.json", ("admin",))):
        if not (path := home / name).exists():
            path.touch(0o600)
            path.write_text(json.dumps({key: secrets.token_hex(8 if key == "admin" else 32) for key in keys}))
    return json.loads((home / "secrets.json").read_text()) | json.loads((home / "passwords.json").read_text())


def _settings(
    home: Path, project: Path, host: str, port: int, database: str | None, is_private: bool
) -> dict[str, str]:
    made = _secrets(home)
    env = environment(home) | QUICK_ROUNDS
    env |= {name: value for name, value in os.environ.items() if name.startswith(("AIRFLOW_CONN_", "AIRFLOW_VAR_"))}
    env |= {
        "AIRFLOW__CORE__DAGS_FOLDER": str(project / "dags"),
        "AIRFLOW__CORE__PLUGINS_FOLDER": str(project / "plugins"),
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"http://127.0.0.1:{port}/execution/",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home / "passwords.json"),
        "AIRFLOW__API__HOST": host,
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__SECRET_KEY": made["api"],
        "AIRFLOW__API_AUTH__JWT_SECRET": made["jwt"],
    }
    env.setdefault("CRAWLTUNE_ROOT", str(project / "crawls"))
    if database:
        place = database.partition("://")[2]
        env["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"] = f"postgresql+psycopg2://{place}"
        if not is_private:  # there, profiles stay in the crawls' folders, where the commands find them too
            env.setdefault("AIRFLOW_CONN_CRAWLTUNE_METADATA", f"postgres://{place}")
    else:  # by default SQLite waits only 5 s for its lock
        env["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"] = f"sqlite:///{home / SQLITE_NAME}?timeout=60"
        (home / "config").mkdir(exist_ok=True)
        shutil.copy(Path(__file__).with_name("airflow_local_settings.py"), home / "config")
    return env


def _is_healthy(url: str) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), direct.open(f"{url}/api/v2/monitor/health", timeout=5) as answer:
        health = json.load(answer)
        parts = ("metadatabase", "scheduler", "dag_processor", "triggerer")
        return all(health[part]["status"] == "healthy" for part in parts)
    return False


def check_alive(airflow: Airflow) -> None:
    for command, daemon in zip(DAEMONS, airflow.daemons, strict=True):
        if daemon.poll() is not None:
            raise StartError(f"Airflow's {command[0]} has ended; see {airflow.env['AIRFLOW_HOME']}/{command[0]}.log")


def _keep_alive(airflow: Airflow, start: Callable[..., subprocess.Popen[bytes]], ended: threading.Event) -> None:
    restarts: list[float] = []
    while not ended.wait(1):
        for number, (command, daemon) in enumerate(zip(DAEMONS, airflow.daemons, strict=True)):
            if daemon.poll() is None:
                continue
            restarts = [*(each for each in restarts if each > time.monotonic() - RESTART_SECONDS), time.monotonic()]
            if len(restarts) > RESTARTS:
                airflow.has_given_up.set()
                return
            _stop([daemon])
            airflow.daemons[number] = start(*command)
            print(f"Airflow's {command[0]} had ended, and was started again; see {command[0]}.log.", flush=True)


def _private_database(stack: ExitStack, home: Path) -> str | None:
    """A home that has begun on SQLite stays on it, with its runs."""
    if (home / SQLITE_NAME).exists() or not postgres.find_initdb():
        return None
    has_data = (home / "postgres/data").exists()
    try:
        return stack.enter_context(postgres.running(home / "postgres"))
    except postgres.PostgresError as error:
        if has_data:
            raise StartError(f"{error}\nSee {home}/postgres/log") from None
        print(f"Using SQLite, since PostgreSQL does not start here: {error}", flush=True)
        return None


def _stop(daemons: list[subprocess.Popen[bytes]]) -> None:
    for daemon in daemons:
        daemon.terminate()
    for daemon in daemons:
        with suppress(subprocess.TimeoutExpired):
            daemon.wait(STOP_SECONDS)
        with suppress(ProcessLookupError):
            os.killpg(daemon.pid, signal.SIGKILL)
        daemon.wait()


@contextmanager
def running(
    home: Path, port: int, database: str | None = None, project: Path = ROOT, host: str = "127.0.0.1", **more: str
) -> Iterator[Airflow]:
    """`project` holds dags/, plugins/ and include/. `more` adds to the environment.

    `database` is a URL, PRIVATE for a PostgreSQL of its own if that can be had, or else it is SQLite.
    """
    try:
        socket.create_server((host, port)).close()
    except OSError:
        raise StartError(f"Port {port} is in use. Choose another: make airflow PORT={port + 1}") from None
    home.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        url = _private_database(stack, home) if database == PRIVATE else None if database == SQLITE else database
        env = _settings(home, project, host, port, url, database == PRIVATE) | more
        airflow = Airflow(f"http://127.0.0.1:{port}", _secrets(home)["admin"], env, [])

        def start(*command: str) -> subprocess.Popen[bytes]:
            is_restart = len(airflow.daemons) == len(DAEMONS)
            log = stack.enter_context((home / f"{command[0]}.log").open("a" if is_restart else "w"))
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, "start_new_session": True}
            return subprocess.Popen([sys.executable, "-m", "airflow", *command], env=env, cwd=home, **options)

        for command in (("db", "migrate"), ("dags", "reserialize")):
            if start(*command).wait() and command[0] == "db":
                reason = (home / "db.log").read_text().strip().splitlines()[-8:]
                raise StartError("\n".join(["Airflow could not set up its database:", *reason]))
        stack.callback(_stop, airflow.daemons)
        airflow.daemons.extend(start(*command) for command in DAEMONS)
        deadline = time.monotonic() + START_SECONDS
        while not _is_healthy(airflow.url):
            check_alive(airflow)
            if time.monotonic() > deadline:
                raise StartError(f"Airflow did not start within {START_SECONDS} s; see the logs in {home}")
            time.sleep(0.5)
        ended = threading.Event()
        (keeper := threading.Thread(target=_keep_alive, args=(airflow, start, ended))).start()
        stack.callback(keeper.join)
        stack.callback(ended.set)
        yield airflow


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m dev.airflow_server", description=__doc__)
    parser.add_argument("--home", type=Path, default=ROOT / ".airflow")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8080)
    parser.add_argument(
        "--database", default=os.environ.get("DATABASE_URL") or PRIVATE, help="a PostgreSQL URL, or sqlite"
    )
    parser.add_argument("--password-file", type=Path, help="holds the password for a URL that has none")
    options = parser.parse_args()
    database = options.database
    if database not in (PRIVATE, SQLITE) and not database.startswith(("postgres://", "postgresql://", "postgresql+")):
        parser.error("the database must be sqlite, or a URL such as postgresql://user:password@host/name")
    if options.password_file:
        database = database.replace("@", f":{quote(options.password_file.read_text().strip(), safe='')}@", 1)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting Airflow, which takes about half a minute.", flush=True)
    try:
        with running(options.home.absolute(), options.port, database, host=options.host) as airflow:
            print(f"Airflow is at {airflow.url}\n  user: admin\n  password: {airflow.password}")
            print(f"Trigger the DAG `crawl`, and follow it under Crawls. Folder: {airflow.env['CRAWLTUNE_ROOT']}.")
            print("Ctrl-C stops it.", flush=True)
            airflow.has_given_up.wait()
            check_alive(airflow)
    except StartError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        print("Airflow has stopped.")


if __name__ == "__main__":
    main()
