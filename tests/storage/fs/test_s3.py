"""Crawls on a real MinIO, and what a faulty store is told."""

import gzip
import json
import os
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import requests
from botocore.session import Session

from benchmarks.soak import soak
from crawltune.config import Settings
from crawltune.engines.hadoop.secrets import grants_file
from crawltune.errors import BadInputError, BusyError, CrawlError
from crawltune.storage.catalog import folder as folders
from crawltune.storage.fs import grants, open_files
from crawltune.storage.fs.s3 import files as s3
from dev.dag_runner import run_chain
from dev.minio import BUCKET, KMS_KEY
from dev.web import Response, page, serve
from tests.crawling import NO_DELAY, json_lines, launch, run

pytestmark = pytest.mark.services
SITE = {"127.0.0.1": {"/": page("Home", "/a"), "/a": page("A")}}


@pytest.fixture
def few_retries(monkeypatch):
    monkeypatch.setitem(s3._RETRIES, "max_retries", 2)


def test_a_crawl_survives_kills(s3_folder):
    assert soak(3, 1, s3_folder).startswith("3 kills")


def test_two_racing_writers_never_both_commit(s3_folder):
    class Unchecked:
        """As if both confirmed that they held the lease."""

        def check(self):
            pass

    for _ in range(25):
        writers = [folders.Writer(open_files(s3_folder), Unchecked(), Settings()) for _ in range(4)]
        together = threading.Barrier(len(writers))

        def commit(writer, together=together):
            with suppress(BusyError):
                with writer.commit():
                    together.wait()
                return writer.manifest.time

        with ThreadPoolExecutor(len(writers)) as threads:
            winners = list(filter(None, threads.map(commit, writers)))
        assert winners == [folders.require(open_files(s3_folder)).time]


def test_keys_and_the_endpoint_may_come_from_a_profile(s3_folder, tmp_path, monkeypatch):
    key, secret, endpoint = (
        os.environ[f"AWS_{name}"] for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "ENDPOINT_URL")
    )
    (tmp_path / "config").write_text(f"[profile work]\nendpoint_url = {endpoint}\n")
    (tmp_path / "keys").write_text(f"[work]\naws_access_key_id = {key}\naws_secret_access_key = {secret}\n")
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "ENDPOINT_URL"):
        monkeypatch.delenv(f"AWS_{name}")
    with pytest.raises(BadInputError, match="no keys"):
        open_files(s3_folder)
    for name, value in (("CONFIG_FILE", tmp_path / "config"), ("SHARED_CREDENTIALS_FILE", tmp_path / "keys")):
        monkeypatch.setenv(f"AWS_{name}", str(value))
    monkeypatch.setenv("AWS_PROFILE", "work")
    assert open_files(s3_folder).account.endpoint == endpoint  # before any request is made
    steps = launch("check", "cluster", "--dir", s3_folder, "--engine", "local").stdout.splitlines()
    assert [line.split()[0] for line in steps] == ["ok"] * 6
    assert open_files(s3_folder).names("") == ()


@pytest.mark.parametrize(
    ("name", "cause"),
    [("AWS_SECRET_ACCESS_KEY", "keys are wrong"), ("AWS_ACCESS_KEY_ID", "keys are wrong"), ("", "bucket does not")],
)
def test_a_wrong_key_or_bucket_is_named(s3_folder, monkeypatch, name, cause):
    if name:
        monkeypatch.setenv(name, "wrong-value")
    where = "--dir", s3_folder if name else "s3://no-such-bucket/crawl"
    said = (
        run("check", "cluster", *where, "--engine", "local", expect=1).stdout + run("status", *where, expect=1).stderr
    )
    assert said.count(cause) == 2
    assert "wrong-value" not in said


def test_a_store_that_throttles_is_away_or_ignores_conditions(s3_folder, monkeypatch, dead_address, few_retries):
    slow = Response("<Error><Code>SlowDown</Code></Error>", 503)
    with serve({"127.0.0.1": lambda _: slow, "127.0.0.2": lambda _: Response(headers={"ETag": '"1"'})}) as web:
        for endpoint, cause in (
            (web.url(""), "slow down"),
            (f"http://{dead_address}", "cannot be reached"),
            (web.url("", "127.0.0.2"), "does not honour a conditional PUT"),
        ):
            monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
            with pytest.raises(CrawlError, match=cause):
                open_files(s3_folder).publish("manifests/1.json", b"{}")
    assert len(web.paths("127.0.0.1")) >= 3
    assert not [path for path in web.paths() if "1.json" in path]


@pytest.fixture
def sdk(s3_folder):
    return Session().create_client("s3")


def versioned_bucket(sdk, **options):
    sdk.create_bucket(Bucket=(bucket := uuid.uuid4().hex), **options)
    sdk.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
    return bucket


def versions(sdk, bucket):
    """Each key once for each of its versions, and the keys that have a delete marker."""
    pages = list(sdk.get_paginator("list_object_versions").paginate(Bucket=bucket))
    return [[each["Key"] for page in pages for each in page.get(kind, ())] for kind in ("Versions", "DeleteMarkers")]


def test_remove_and_prune_leave_no_copy_in_a_versioned_bucket(sdk):
    def responses():
        listed = sdk.list_object_versions(Bucket=bucket, Prefix="crawl/segments/")["Versions"]
        kept = (sdk.get_object(Bucket=bucket, Key=each["Key"], VersionId=each["VersionId"]) for each in listed)
        return b"".join(gzip.decompress(data) for each in kept if (data := each["Body"].read())[:2] == b"\x1f\x8b")

    where = "--dir", f"s3://{(bucket := versioned_bucket(sdk))}/crawl"
    with serve({"127.0.0.1": {"/": page("Home", "/a", text="heron"), "/a": page("A", text="wren")}}) as web:
        launch("crawl", web.url(), *where, *NO_DELAY)
    assert b"wren" in responses()
    launch("remove", web.url("/a"), *where)
    marked = [key for key in versions(sdk, bucket)[1] if key.startswith("crawl/segments/")]
    launch("prune", *where)
    assert (b"heron" in responses(), b"wren" in responses()) == (True, False)
    assert not marked  # `remove` has erased what was deleted by then
    launch("verify", *where)


def test_only_old_versions_in_those_folders_are_erased(sdk, monkeypatch, dead_address):
    files = open_files(f"s3://{(bucket := versioned_bucket(sdk))}/crawl")
    for path in ("runs/gone.json", "runs/kept.json", "runs-of-mine/notes.json"):
        for data in (b"old", b"new"):
            files.publish(path, data, replace=True)
    files.delete("runs/gone.json")
    monkeypatch.setenv("HTTP_PROXY", f"http://{dead_address}")
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.delenv("no_proxy", raising=False)
    files.erase_versions(["runs"])
    assert versions(sdk, bucket) == [["crawl/runs-of-mine/notes.json"] * 2 + ["crawl/runs/kept.json"], []]
    assert files.read("runs/kept.json") == b"new"


def test_a_version_that_cannot_be_erased_is_an_error_and_stays_deleted(sdk):
    bucket = versioned_bucket(sdk, ObjectLockEnabledForBucket=True)
    files = open_files(f"s3://{bucket}")
    files.publish("runs/1.json", b"data")
    sdk.put_object_legal_hold(Bucket=bucket, Key="runs/1.json", LegalHold={"Status": "ON"})
    files.delete("runs/1.json")
    with pytest.raises(CrawlError, match="cannot be erased"):
        files.erase_versions(["runs"])
    assert files.names("runs") == ()


def test_a_task_encrypts_as_its_submitter_does(s3_folder, sdk, monkeypatch, dead_address):
    with monkeypatch.context() as submitter:
        submitter.setenv("AWS_SERVER_SIDE_ENCRYPTION", "aws:kms")
        submitter.setenv("AWS_SSE_KMS_KEY_ID", KMS_KEY)
        with grants_file(open_files(s3_folder), open_files(f"webhdfs://{dead_address}/work")) as path:
            monkeypatch.setenv(grants.VARIABLE, path.read_text())
    open_files(s3_folder).publish("file", b"data")
    head = sdk.head_object(Bucket=BUCKET, Key=f"{s3_folder.rpartition('/')[2]}/file")
    assert head.get("ServerSideEncryption") == "aws:kms"


def test_hadoops_tasks_reach_the_bucket_and_show_no_key(s3_folder, hadoop):
    where = "--dir", s3_folder, *NO_DELAY
    with serve(SITE) as web:
        launch("inject", web.url(), *where)
        launch("generate", *where)
        launch("fetch", *where, "--engine", "hadoop")
    launch("parse", *where)
    launch("updatedb", *where)
    assert {each["title"] for each in json_lines("export", "--dir", s3_folder)} == {"Home", None}
    (fetch,) = (each for each in json_lines("profiles", "--dir", s3_folder, "--json") if each["job"] == "Fetch")
    job = fetch["details"]["application_id"].replace("application", "job")
    conf = requests.get(f"http://127.0.0.1:19888/ws/v1/history/mapreduce/jobs/{job}/conf").text
    assert "crawltune-grants" in conf
    assert os.environ["AWS_SECRET_ACCESS_KEY"] not in conf + json.dumps(fetch)


def test_airflows_connection_opens_the_bucket(s3_folder, tmp_path):
    values = {name: os.environ[f"AWS_{name}"] for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "ENDPOINT_URL")}
    connection = {"conn_type": "aws", "login": values["ACCESS_KEY_ID"], "password": values["SECRET_ACCESS_KEY"]}
    connection["extra"] = {"endpoint_url": values["ENDPOINT_URL"]}
    env = {"AIRFLOW_CONN_AWS_DEFAULT": json.dumps(connection), "AWS_SECRET_ACCESS_KEY": "not this one"}
    with serve(SITE) as web:
        conf = {"crawl_id": "shop", "seeds": web.url(), "depth": 1, "delay": 0}
        (only,) = run_chain(tmp_path / "airflow", conf, env=env | {"CRAWLTUNE_ROOT": s3_folder})
    assert only["state"] == "success"
    assert {each["title"] for each in json_lines("export", "--dir", f"{s3_folder}/shop")} == {"Home", None}
