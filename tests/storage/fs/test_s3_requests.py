"""Where the S3 client sends its requests, and what it makes of answers that MinIO does not give."""

import os

import pytest

from crawltune.engines.hadoop.secrets import grants_file
from crawltune.errors import CrawlError
from crawltune.storage.fs import grants, open_files
from crawltune.storage.fs.s3 import files as s3
from dev.web import Response, serve
from tests.certificates import self_signed

STORE, OTHER = "127.0.0.1", "127.0.0.2"


def error(status, code):
    return Response(f"<Error><Code>{code}</Code></Error>", status)


class Store:
    """Takes every PUT, unless an answer in `first` is waiting for the path `file`."""

    def __init__(self):
        self.first, self.requests, self.paths = [], [], set()

    def __call__(self, request):
        self.requests.append(request)
        if self.first and request.path.endswith("/file"):
            return self.first.pop(0)
        if "versions" in request.path:
            return error(403, "AccessDenied")
        if request.method == "POST":
            return Response("<DeleteResult><Deleted><Key>any</Key></Deleted></DeleteResult>")
        if request.method != "PUT":
            return error(404, "NoSuchKey")
        if "if-none-match" in request.headers and request.path in self.paths:
            return error(412, "PreconditionFailed")
        self.paths.add(request.path)
        return Response(headers={"ETag": '"1"'})


@pytest.fixture
def store(monkeypatch, tmp_path):
    for name in [each for each in os.environ if each.startswith("AWS_") or each.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setitem(s3._RETRIES, "max_retries", 0)
    store = Store()
    with serve({STORE: store, OTHER: lambda _: error(403, "AccessDenied")}) as store.web:
        values = {"ACCESS_KEY_ID": "key", "SECRET_ACCESS_KEY": "secret", "ENDPOINT_URL": store.web.url("")}
        for name, value in (values | {"EC2_METADATA_DISABLED": "true", "CONFIG_FILE": tmp_path / "none"}).items():
            monkeypatch.setenv(f"AWS_{name}", str(value))
        monkeypatch.setenv(grants.VARIABLE, "")
        yield store


def publish(location="s3://bucket/crawl"):
    open_files(location).publish("file", b"data")


def test_a_connections_endpoint_beats_every_variable(store, monkeypatch):
    grants.grant({"s3://bucket": grants.Grant(aws={"AWS_ENDPOINT_URL": store.web.url("")})})
    for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT"):
        monkeypatch.setenv(name, store.web.url("", OTHER))
    publish()
    assert "/bucket/crawl/file" in store.paths


@pytest.mark.parametrize("host", [STORE, "localhost"])
@pytest.mark.parametrize("name", ["HTTP_PROXY", "all_proxy"])
def test_the_usual_proxy_variables_are_not_read(store, monkeypatch, name, host):
    monkeypatch.setenv(name, store.web.url("", OTHER))
    monkeypatch.setenv("AWS_ENDPOINT_URL", store.web.url("").replace(STORE, host))
    publish()
    assert not store.web.paths(OTHER)


def test_a_proxy_can_be_named(store, monkeypatch, dead_address):
    monkeypatch.setenv("AWS_PROXY_URL", store.web.url(""))
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{dead_address}")
    publish()
    assert store.paths


def test_a_task_asks_as_its_submitter_does(store, monkeypatch, dead_address):
    options = {"SERVER_SIDE_ENCRYPTION": "aws:kms", "SSE_KMS_KEY_ID": "my-key", "REQUEST_PAYER": "requester"}
    with monkeypatch.context() as submitter:
        for name, value in options.items():
            submitter.setenv(f"AWS_{name}", value)
        with grants_file(open_files("s3://bucket/crawl"), open_files(f"webhdfs://{dead_address}/work")) as path:
            monkeypatch.setenv(grants.VARIABLE, path.read_text())
    publish()
    names = ("server-side-encryption", "server-side-encryption-aws-kms-key-id", "request-payer")
    assert [store.requests[-1].headers.get(f"x-amz-{name}") for name in names] == list(options.values())


@pytest.mark.parametrize("way", ["publish", "replace", "create"])
@pytest.mark.parametrize(("status", "code"), [(409, "ConditionalRequestConflict"), (400, "RequestTimeout")])
def test_a_conflict_or_a_slow_upload_is_sent_again(store, way, status, code):
    store.first = [error(status, code)] * 2
    files = open_files("s3://bucket/crawl")
    if way == "create":
        with files.create("file") as file:
            file.write(b"data")
    else:
        files.publish("file", b"data", replace=way == "replace")
    assert [each.body for each in store.requests if each.path.endswith("/file")] == [b"data"] * 3


def test_a_lasting_conflict_is_not_taken_for_another_writers_file(store, monkeypatch):
    monkeypatch.setattr(s3, "_PAUSES", (0,), raising=False)
    store.first = [error(409, "OperationAborted")] * 2
    with pytest.raises(CrawlError, match="it answers OperationAborted"):
        publish()


@pytest.mark.parametrize(
    "word", ["certificates", "redirects", "connect", "AccessDenied", "NoSuchBucket", "NotImplemented"]
)
def test_the_advice_does_not_depend_on_the_url(store, monkeypatch, dead_address, word):
    store.first = [error(400, "InvalidArgument"), error(404, "NoSuchKey")]
    with pytest.raises(CrawlError, match=r": it answers InvalidArgument\.$"):
        publish(f"s3://bucket/{word}")
    with pytest.raises(FileNotFoundError):
        open_files(f"s3://bucket/{word}").rename("missing", "file")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{dead_address}")
    with pytest.raises(CrawlError, match="cannot be reached"):
        open_files(f"s3://bucket/{word}").read("file")


def test_an_unknown_authority_is_named_and_can_be_trusted(store, monkeypatch, tmp_path):
    with serve({STORE: store}, tls=self_signed(tmp_path, STORE)) as web:
        monkeypatch.setenv("AWS_ENDPOINT_URL", web.url(""))
        with pytest.raises(CrawlError, match="certificate is not trusted"):
            publish()
        monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "server.pem"))
        publish()
        open_files("s3://bucket/crawl").erase_versions(["runs"])
    assert any("versions" in each.path for each in store.requests)


def test_a_bucket_without_versions_needs_no_right_to_list_them(store):
    open_files("s3://bucket/crawl").erase_versions(["runs"])
    assert any("versions" in each.path for each in store.requests)
