"""The parts of the compose file that run without Docker: its health check, and its seccomp profile."""

import ctypes
import errno
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import yaml

from dev.web import Response, serve

ROOT = Path(__file__).parents[1]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yaml").read_text())["services"]
HEALTHY = {part: {"status": "healthy"} for part in ("metadatabase", "scheduler", "triggerer", "dag_processor")}
# libseccomp's numbers.
ACTIONS = {"SCMP_ACT_ALLOW": 0x7FFF0000, "SCMP_ACT_ERRNO": 0x50000 | errno.EPERM}
COMPARISONS = {"SCMP_CMP_EQ": 4, "SCMP_CMP_MASKED_EQ": 7}
NEW_USER = {"index": 0, "op": "SCMP_CMP_MASKED_EQ", "value": 0x10000000, "valueTwo": 0x10000000}
AS_IN_DOCKERS_OWN = {"names": ["clone", "unshare"], "action": "SCMP_ACT_ERRNO", "args": [NEW_USER]}
NOBODY = 65534


def health_check(url):
    """The compose file's, for the Airflow at this address."""
    _, _, *arguments, address = SERVICES["airflow"]["healthcheck"]["test"]
    assert address == "http://127.0.0.1:8080"
    return subprocess.run([sys.executable, *arguments, url], cwd=ROOT, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("part", "status"), [("scheduler", "healthy"), *((part, "unhealthy") for part in HEALTHY), ("triggerer", None)]
)
def test_the_health_check_reads_the_page(part, status):
    answer = Response(json.dumps(HEALTHY | {part: {"status": status}}))
    with serve({"127.0.0.1": {"/api/v2/monitor/health": answer}}) as web:
        done = health_check(web.url().rstrip("/"))
    assert (done.returncode, done.stderr) == ((0, "") if status == "healthy" else (1, f"The {part} is not healthy.\n"))


def test_the_health_check_fails_without_an_api_server(dead_address):
    done = health_check(f"http://{dead_address}")
    assert done.returncode == 1
    assert "does not answer" in done.stderr


class Comparison(ctypes.Structure):
    _fields_ = (("index", ctypes.c_uint), ("op", ctypes.c_int), ("value", ctypes.c_uint64), ("two", ctypes.c_uint64))


def loader(profile):
    """A function that puts its process under the profile, as a container's runtime does."""
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(library.seccomp_init(ACTIONS[profile["defaultAction"]]))
    for rule in profile["syscalls"]:
        tests = [
            (each["index"], COMPARISONS[each["op"]], each["value"], each.get("valueTwo", 0))
            for each in rule.get("args", ())
        ]
        for call in {library.seccomp_syscall_resolve_name(name.encode()) for name in rule["names"]} - {-1}:
            array = (Comparison * len(tests))(*tests)
            assert library.seccomp_rule_add_array(rules, ACTIONS[rule["action"]], call, len(tests), array) == 0
    return lambda: library.seccomp_load(rules) and os._exit(99)


def chromium_under(profile):
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        os.chmod(home, 0o777)
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server", "--disable-background-networking"]
        page = "data:text/html,<script>document.write(6 * 7)</script>"
        return subprocess.run(
            [shutil.which("chromium"), "--headless", "--disable-gpu", *offline, "--dump-dom", page],
            env={"HOME": home, "PATH": os.defpath},
            cwd=home,
            preexec_fn=loader(profile),
            capture_output=True,
            text=True,
            timeout=120,
            **user,
        )


@pytest.mark.services
def test_chromiums_sandbox_starts_under_the_profile_and_not_without_user_namespaces():
    (option,) = {each for service in SERVICES.values() if "build" in service for each in service["security_opt"]}
    profile = json.loads((ROOT / option.removeprefix("seccomp=")).read_text())
    allowed = chromium_under(profile)
    assert "42" in allowed.stdout, allowed.stderr
    refused = chromium_under(profile | {"syscalls": [*profile["syscalls"], AS_IN_DOCKERS_OWN]})
    assert "42" not in refused.stdout
    assert "sandbox" in refused.stderr.lower()
