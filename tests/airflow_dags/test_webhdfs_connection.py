import json
from base64 import b64encode
from types import SimpleNamespace

import pytest

from crawltune.engines.hadoop.secrets import grants_file
from crawltune.storage.fs import grants, open_files
from dev.web import Response, serve
from tests.certificates import self_signed

pytestmark = pytest.mark.slow


def test_a_gateway_gets_all_that_its_connection_holds_from_a_task_too(tmp_path, monkeypatch):
    from crawltune.airflow.webhdfs import _grant_of

    listing = Response(json.dumps({"FileStatuses": {"FileStatus": []}}))
    extra = {"verify": str(tmp_path / "server.pem"), "headers": {"X-Team": "web"}, "cookies": {"route": "one"}}
    connection = SimpleNamespace(
        conn_id="knox", login="ann", password="sesame", schema="gateway/main", extra_dejson=extra
    )
    monkeypatch.setenv(grants.VARIABLE, "")
    with serve({"127.0.0.1": lambda _: listing}, self_signed(tmp_path, "127.0.0.1")) as web:
        grants.grant({f"127.0.0.1:{web.port}": _grant_of(connection)})
        files = open_files(f"swebhdfs://ann@127.0.0.1:{web.port}/crawls")
        with grants_file(files, files) as shipped:
            assert shipped.stat().st_mode & 0o077 == 0
            monkeypatch.setenv(grants.VARIABLE, shipped.read_text())
        (tmp_path / "server.pem").unlink()
        assert open_files(files.location).list("") == []
    hit = web.log[-1]
    assert hit.path.startswith("/gateway/main/webhdfs/v1/crawls?")
    assert (hit.headers["x-team"], hit.headers["cookie"]) == ("web", "route=one")
    assert hit.headers["authorization"] == f"Basic {b64encode(b'ann:sesame').decode()}"
    assert "sesame" not in files.location
