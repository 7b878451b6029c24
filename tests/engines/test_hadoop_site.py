"""A cluster's own conf: how it is read, and what a job makes of it."""

import os
import subprocess

import pytest

from crawltune.engines.hadoop import site
from crawltune.errors import BadInputError
from crawltune.storage.fs.hdfs.hadoop_conf import HadoopConf
from dev.web import Response, serve
from tests.crawling import run
from tests.hadoop_cluster import write_site

EXPECTED = {
    "by.url": "fetched",
    "by.file": "read",
    "fallback.used": "yes",
    "fallback.unused": "",
    "as.attribute": "short",
    "fixed": "first",
    "variables": "|empty|unset|set",
}
EMR = {
    "mapreduce.map.memory.mb": "3072",
    "mapreduce.map.java.opts": "-Xms2g -Xmx2458m -Dkeep=1",
    "mapreduce.reduce.java.opts": "-Xmx4g",
    "mapreduce.task.io.sort.mb": "200",
}


def include(href, fallback=None):
    inside = "" if fallback is None else f'<xi:fallback><property name="{fallback}" value="yes"/></xi:fallback>'
    return f'<xi:include xmlns:xi="http://www.w3.org/2001/XInclude" href="{href}">{inside}</xi:include>'


def conf_with(tmp_path, monkeypatch, values):
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    write_site(tmp_path / "mapred-site.xml", values)
    return HadoopConf()


@pytest.fixture
def odd_site(tmp_path, monkeypatch):
    write_site(tmp_path / "more.xml", {"by.file": "read"})
    served = Response('<configuration><property name="by.url" value="fetched"/></configuration>')
    with serve({"127.0.0.1": {"/site.xml": served}}) as web:
        (tmp_path / "core-site.xml").write_text(
            f"<configuration>{include(web.url('/site.xml'))}"
            f"{include((tmp_path / 'more.xml').as_uri(), 'fallback.unused')}"
            f'{include("none.xml", "fallback.used")}<property name="as.attribute" value="short"/>'
            '<property name="fixed" value="first" final="true"/><property name="fixed" value="second"/>'
            '<property name="variables" value="${env.EMPTY-no}|${env.EMPTY:-empty}|${env.UNSET-unset}|${env.SET-no}"/>'
            "</configuration>"
        )
        monkeypatch.setenv("EMPTY", "")
        monkeypatch.setenv("SET", "set")
        monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
        yield tmp_path


def test_site_files_in_all_their_forms(odd_site):
    conf = HadoopConf()
    assert {name: conf.get(name) for name in EXPECTED} == EXPECTED


@pytest.mark.services
def test_hadoop_reads_them_alike(hadoop, odd_site):
    (source := odd_site / "Show.java").write_text(
        "class Show { public static void main(String[] names) { var conf = new org.apache.hadoop.conf.Configuration();"
        'for (var name : names) System.out.println(conf.get(name, "")); } }'
    )
    jars = f"{hadoop['HADOOP_HOME']}/share/hadoop/common"
    command = [f"{hadoop['JAVA_HOME']}/bin/java", "-cp", os.pathsep.join([str(odd_site), f"{jars}/*", f"{jars}/lib/*"])]
    assert subprocess.check_output([*command, source, *EXPECTED], text=True).splitlines() == list(EXPECTED.values())


def test_what_is_missing_is_not_taken_for_this_machine(tmp_path, monkeypatch):
    conf = conf_with(tmp_path, monkeypatch, {"fs.defaultFS": "hdfs://far.example", "address": "${env.UNSET}:1"})
    with pytest.raises(BadInputError, match="name no ResourceManager"):
        site.require_resource_manager(conf)
    with pytest.raises(BadInputError, match="UNSET, which is not set"):
        conf.address("address", "127.0.0.1", 1)
    (tmp_path / "yarn-site.xml").write_text(f"<configuration>{include('none.xml')}</configuration>")
    with pytest.raises(BadInputError, match="without a fallback"):
        HadoopConf()


def test_a_sites_heap_follows_the_container(tmp_path, monkeypatch):
    conf = conf_with(tmp_path, monkeypatch, EMR)
    assert site.defaults(conf) == {
        "mapreduce.task.io.sort.mb": "200",
        "mapreduce.map.memory.mb": 3072,
        "mapreduce.reduce.memory.mb": 5120,
    }
    settings = site.heap_settings(conf, {"mapreduce.map.memory.mb": 1024})
    assert [settings[f"mapreduce.{kind}.java.opts"] for kind in ("map", "reduce")] == ["-Dkeep=1 -Xmx409m", "-Xmx2048m"]
    own = {"mapreduce.reduce.java.opts": "-Xmx3g"}
    assert own.keys().isdisjoint(site.heap_settings(conf, own))
    assert site.pinned(conf, own) == {"mapreduce.reduce.memory.mb"}


@pytest.mark.services
def test_check_cluster_passes_and_names_a_wrong_queue(hdfs_folder):
    steps = run("check", "cluster", "--dir", hdfs_folder, "-D", "hadoop.queue=crawls").stdout.splitlines()
    assert [line.split()[0] for line in steps] == ["ok"] * 6
    said = run("check", "cluster", "--dir", hdfs_folder, "-D", "hadoop.queue=none", expect=1).stdout
    assert "Set hadoop.queue" in said
    assert "not tried  worker" in said
