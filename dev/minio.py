"""A real MinIO on loopback. Its first use installs it into .services/, from conda-forge."""

import base64
import os
import secrets
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dev.postgres import free_port

PREFIX = Path(__file__).parents[1] / ".services/minio"
BUCKET = "crawls"
KMS_KEY = "crawl-key"


@contextmanager
def minio() -> Iterator[dict[str, str]]:
    """Yields the AWS_* variables that lead to it and nowhere else. BUCKET exists."""
    if not (PREFIX / "bin/minio").exists():
        subprocess.run(
            ["micromamba", "create", "-y", "-q", "-p", PREFIX, "-c", "conda-forge", "minio-server"], check=True
        )
    address, key, secret = f"127.0.0.1:{free_port()}", secrets.token_hex(8), secrets.token_hex(16)
    own = {"MINIO_ROOT_USER": key, "MINIO_ROOT_PASSWORD": secret, "MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    own["MINIO_KMS_SECRET_KEY"] = f"{KMS_KEY}:{base64.b64encode(secrets.token_bytes(32)).decode()}"
    with tempfile.TemporaryDirectory(prefix="crawltune-minio-") as home:
        Path(home, "data", BUCKET).mkdir(parents=True)
        command = [PREFIX / "bin/minio", "server", "--quiet", "--address", address, "--certs-dir", home, f"{home}/data"]
        with (
            open(f"{home}/log", "w") as log,
            subprocess.Popen(command, env=os.environ | own, stdout=log, stderr=log) as server,
        ):
            try:
                _wait(server, address, Path(log.name))
                yield {
                    "AWS_ACCESS_KEY_ID": key,
                    "AWS_SECRET_ACCESS_KEY": secret,
                    "AWS_ENDPOINT_URL": f"http://{address}",
                    "AWS_REGION": "us-east-1",
                    "AWS_EC2_METADATA_DISABLED": "true",
                    "AWS_CONFIG_FILE": f"{home}/none",
                    "AWS_SHARED_CREDENTIALS_FILE": f"{home}/none",
                }
            finally:
                server.kill()


def _wait(server: subprocess.Popen[bytes], address: str, log: Path) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), direct.open(f"http://{address}/minio/health/cluster", timeout=5):
            return
        time.sleep(0.1)
    raise OSError(f"MinIO did not start: {log.read_text()[-2000:]}")
