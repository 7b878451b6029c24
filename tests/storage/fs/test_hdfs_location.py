import pytest

from crawltune.errors import BadInputError
from crawltune.storage.fs import open_files
from tests.hadoop_cluster import write_site


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    monkeypatch.setenv("HADOOP_USER_NAME", "ann")
    write_site(tmp_path / "core-site.xml", {"fs.defaultFS": "hdfs://main", "domain": "example"})
    settings = {
        "dfs.nameservices": "main, spare",
        "dfs.ha.namenodes.main": "one,two",
        "dfs.namenode.http-address.main.one": "a.${domain}:50070",
        "dfs.namenode.http-address.main.two": "0.0.0.0:9870",
        "dfs.namenode.rpc-address.main.two": "b.example:8020",
        "dfs.namenode.http-address.spare": "c.example:1",
        "dfs.namenode.http-address": "0.0.0.0:7000",
    }
    write_site(tmp_path / "hdfs-site.xml", settings)


@pytest.mark.parametrize(
    ("url", "location"),
    [
        ("webhdfs://a.example:1/x/", "webhdfs://ann@a.example:1/x"),
        ("webhdfs://bob@a.example:1,b.example/x//y", "webhdfs://bob@a.example:1,b.example:9870/x/y"),
        ("swebhdfs://a.example/a b", "swebhdfs://ann@a.example:9871/a%20b"),
        ("webhdfs://[::1]:1/x", "webhdfs://ann@[::1]:1/x"),
        ("hdfs:///x", "webhdfs://ann@a.example:50070,b.example:9870/x"),
        ("hdfs://bob@main/x", "webhdfs://bob@a.example:50070,b.example:9870/x"),
        ("webhdfs://main/x", "webhdfs://ann@a.example:50070,b.example:9870/x"),
        ("hdfs://spare/x", "webhdfs://ann@c.example:1/x"),
        ("hdfs://d.example:8020/x", "webhdfs://ann@d.example:7000/x"),
    ],
)
def test_a_location_needs_nothing_from_the_environment(url, location, monkeypatch):
    assert open_files(url).location == location
    monkeypatch.delenv("HADOOP_CONF_DIR")
    monkeypatch.setenv("HADOOP_USER_NAME", "yarn")
    assert open_files(location).location == location


def test_an_included_file_can_turn_tls_on(tmp_path):
    write_site(tmp_path / "tls.xml", {"dfs.http.policy": "HTTPS_ONLY"})
    include = '<xi:include xmlns:xi="http://www.w3.org/2001/XInclude" href="tls.xml"/>'
    (tmp_path / "hdfs-site.xml").write_text(f"<configuration>{include}</configuration>")
    assert open_files("hdfs://a.example/x").location == "swebhdfs://ann@a.example:9871/x"


@pytest.mark.parametrize("url", ["webhdfs:///x", "webhdfs://a:port/x", "webhdfs://a:99999/x", "webhdfs://a:1/b:c"])
def test_a_malformed_url_is_bad_input(url):
    with pytest.raises(BadInputError, match="Cannot use"):
        open_files(url)


@pytest.mark.parametrize("text", ["<configuration/>", "<configuration"])
def test_a_missing_or_broken_default_names_the_variable(tmp_path, text):
    (tmp_path / "core-site.xml").write_text(text)
    with pytest.raises(BadInputError, match="HADOOP_CONF_DIR"):
        open_files("hdfs:///x")
