"""Erases what a versioned bucket keeps of deleted and replaced files. The usual client knows no versions."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.httpsession import get_cert_path
from botocore.session import Session

from crawltune.storage.fs.s3.aws import KEY, PAYER, PROXY, SECRET, TOKEN, VIRTUAL_HOST, Account
from crawltune.storage.fs.s3.errors import Fault, StoreError

THREADS = 16


@contextmanager
def _client(bucket: str, account: Account) -> Iterator[Any]:
    is_virtual = account.is_on(VIRTUAL_HOST)
    proxy = account.options.get(PROXY)
    config = Config(
        proxies={"http": proxy, "https": proxy} if proxy else {},
        s3={"addressing_style": "virtual" if is_virtual else "path"},
        retries={"mode": "standard", "max_attempts": 5},
        connect_timeout=3,
        max_pool_connections=THREADS,
    )
    endpoint = account.endpoint.replace(f"://{bucket}.", "://") if is_virtual else account.endpoint
    keys = account.keys()
    with tempfile.NamedTemporaryFile("w", prefix="crawltune-") as bundle:
        bundle.write(account.authorities + Path(get_cert_path(True)).read_text("ascii", "ignore"))
        bundle.flush()
        client = Session().create_client(
            "s3",
            region_name=account.region or "us-east-1",
            endpoint_url=endpoint or None,
            verify=account.verifies and bundle.name,
            aws_access_key_id=keys[KEY],
            aws_secret_access_key=keys[SECRET],
            aws_session_token=keys.get(TOKEN),
            config=config,
        )
        with closing(client):
            yield client


def _erase(client: Any, place: dict[str, str], prefix: str, threads: ThreadPoolExecutor) -> None:
    old: list[tuple[str, str]] = []
    markers: list[tuple[str, str]] = []
    for page in client.get_paginator("list_object_versions").paginate(Prefix=prefix, **place):
        old += ((each["Key"], each["VersionId"]) for each in page.get("Versions", ()) if not each["IsLatest"])
        markers += ((each["Key"], each["VersionId"]) for each in page.get("DeleteMarkers", ()))
    # The markers go last, or a failure between the two would bring deleted files back.
    for versions in (old, markers):
        list(threads.map(lambda each: client.delete_object(Key=each[0], VersionId=each[1], **place), versions))


def erase_versions(bucket: str, account: Account, prefixes: Iterable[str]) -> None:
    place = {"Bucket": bucket} | ({"RequestPayer": "requester"} if account.is_on(PAYER) else {})
    try:
        with _client(bucket, account) as client, ThreadPoolExecutor(THREADS) as threads:
            for prefix in prefixes:
                _erase(client, place, prefix, threads)
    except ClientError as error:
        fault = Fault(error.response["ResponseMetadata"]["HTTPStatusCode"], error.response["Error"].get("Code", ""))
        raise StoreError(f"it answers {fault.code or fault.status}", fault) from None
    except BotoCoreError as error:
        raise StoreError(str(error)) from None
