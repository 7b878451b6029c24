"""Class data sharing: archive the classes that a job loads, since loading them is most of a small job's time."""

import re
import shutil
import uuid
import zipfile
from collections.abc import Iterable
from pathlib import Path

import configure
from layout import Layout
from toolchain import run_logged
from web import Web

STEP_SECONDS = 300


def is_current(layout: Layout, java_home: Path) -> bool:
    stamp = layout.class_cache / "stamp"
    return stamp.exists() and stamp.read_text(encoding="utf-8") == _stamp(layout, java_home)


def clear(layout: Layout) -> None:
    """Leave only what a container needs to start without an archive."""
    cache = layout.class_cache
    shutil.rmtree(cache, ignore_errors=True)
    cache.mkdir()
    _write_classpath_jar(layout)
    (cache / "container.options").write_text("\n".join(configure.JVM_OPTIONS), encoding="utf-8")


def build(layout: Layout, java_home: Path, web: Web) -> None:
    cache = layout.class_cache
    _run_sample_job(layout, java_home, web)
    _dump(layout, java_home, "container", cache.glob("container-*.classes"), cache / "classpath.jar")
    # A client's classpath starts with the conf folder, which rules out archiving anything but the JDK's own classes.
    _dump(layout, java_home, "client", cache.glob("client-*.classes"), None)
    archive = f"-XX:SharedArchiveFile={cache}/container.jsa"
    (cache / "container.options").write_text("\n".join([*configure.JVM_OPTIONS, archive]), encoding="utf-8")
    (cache / "stamp").write_text(_stamp(layout, java_home), encoding="utf-8")


def _stamp(layout: Layout, java_home: Path) -> str:
    """An archive fits only one build of Java, and jars at one path."""
    return repr((str(layout.home), str(java_home), (java_home / "bin/java").stat().st_mtime, configure.JVM_OPTIONS))


def _write_classpath_jar(layout: Layout) -> None:
    """Name every jar in one manifest, which fixes their order and keeps the job's settings short."""
    jars = sorted((layout.share / "common").rglob("*.jar"), key=lambda jar: (len(jar.parts), jar.name))
    # The first space continues the header; the second separates the entries.
    entries = "".join(f"  ../{jar.relative_to(layout.home)}\n" for jar in jars)
    with zipfile.ZipFile(layout.class_cache / "classpath.jar", "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", f"Manifest-Version: 1.0\nClass-Path: \n{entries}")


def _run_sample_job(layout: Layout, java_home: Path, web: Web) -> None:
    cache = layout.class_cache
    (cache / "sample.txt").write_text("key\tvalue\n", encoding="utf-8")
    folder = f"/tmp/sample-{uuid.uuid4().hex}"
    web.make_hdfs_folder(folder, "700")
    settings = {
        "yarn.app.mapreduce.am.command-opts": f"-XX:DumpLoadedClassList={cache}/container-master.classes",
        "mapreduce.map.java.opts": f"-XX:DumpLoadedClassList={cache}/container-map.classes",
        "mapreduce.reduce.java.opts": f"-XX:DumpLoadedClassList={cache}/container-reduce.classes",
        # One map, so that one JVM writes each list.
        "mapreduce.job.maps": "1",
        "mapreduce.job.name": "class-cache-sample",
    }
    command = [str(java_home / "bin/java"), *configure.JVM_OPTIONS, "-cp", layout.client_classpath()]
    command += [f"-XX:DumpLoadedClassList={cache}/client-submit.classes", "org.apache.hadoop.streaming.HadoopStreaming"]
    command += [word for name, value in settings.items() for word in ("-D", f"{name}={value}")]
    command += ["-input", f"file://{cache}/sample.txt", "-output", f"{folder}/out", "-mapper", "cat", "-reducer", "cat"]
    env = configure.environment(layout, java_home)
    run_logged("The first job", command, layout.logs / "first-job.log", env, STEP_SECONDS)
    web.webhdfs("DELETE", folder, op="DELETE", recursive="true")


def _dump(layout: Layout, java_home: Path, name: str, lists: Iterable[Path], classpath: Path | None) -> None:
    lines: list[str] = []
    for path in sorted(lists):
        # Drops the last line, which a JVM that is still running may not have finished.
        lines += path.read_text(encoding="utf-8").split("\n")[:-1]
    # Each JVM numbers its classes from 0, so the ids would clash.
    classes = dict.fromkeys(re.sub(r" id: .*", "", line) for line in lines)
    merged = layout.class_cache / f"{name}.list"
    merged.write_text("".join(f"{line}\n" for line in classes), encoding="utf-8")
    command = [str(java_home / "bin/java"), "-Xshare:dump", f"-XX:SharedClassListFile={merged}"]
    command += [f"-XX:SharedArchiveFile={merged.with_suffix('.jsa')}", "-cp", str(classpath or "")]
    env = configure.environment(layout, java_home)
    run_logged("Archiving classes", command, layout.logs / f"{name}-archive.log", env, STEP_SECONDS)
