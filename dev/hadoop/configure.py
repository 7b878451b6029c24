"""Write Hadoop's configuration, the JVM options and the file that clients source."""

import os
import re
import shlex
import tomllib
from pathlib import Path
from xml.sax.saxutils import escape

import kdc
from kdc import USER
from layout import SOURCE, Layout
from shape import Shape, port_on, suffix

# What Hadoop's own scripts open to it on Java 17.
OPENED_PACKAGES = (
    "java.io",
    "java.lang",
    "java.lang.reflect",
    "java.math",
    "java.net",
    "java.text",
    "java.util",
    "java.util.concurrent",
    "java.util.zip",
    "sun.net.dns",
    "sun.net.util",
    "sun.security.util",
    "sun.security.x509",
)
JVM_OPTIONS = (
    *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED_PACKAGES),
    "-Djava.net.preferIPv4Stack=true",
    # On a few cores, the optimising compiler and G1's threads cost a short-lived JVM more than they give back.
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    # Verifying Hadoop's own classes is a large part of each start, above all the client's, which cannot archive them.
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
)


def crawls_folder(user: str = USER) -> str:
    return f"/user/{user}/crawls"


def realm_options(layout: Layout, shape: Shape) -> list[str]:
    return [f"-Djava.security.krb5.conf={kdc.conf_file(layout)}"] if shape.secure else []


def client_options(layout: Layout, shape: Shape) -> list[str]:
    return [*JVM_OPTIONS, *realm_options(layout, shape), f"-XX:SharedArchiveFile={layout.class_cache}/client.jsa"]


def container_options(layout: Layout, shape: Shape) -> str:
    # A class archive is used only if its jars lead the classpath, and YARN's $CLASSPATH starts with the work folder.
    options = f"@{layout.class_cache}/container.options -cp {layout.class_cache}/classpath.jar:$CLASSPATH"
    return " ".join([*realm_options(layout, shape), options])


def environment(layout: Layout, java_home: Path) -> dict[str, str]:
    """Return an environment in which another Hadoop's variables cannot reach this cluster."""
    foreign = ("HADOOP_", "HDFS_", "YARN_", "MAPRED_", "CLASSPATH")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    return inherited | _locations(layout, java_home)


def _locations(layout: Layout, java_home: Path) -> dict[str, str]:
    return {"JAVA_HOME": str(java_home), "HADOOP_HOME": str(layout.home), "HADOOP_CONF_DIR": str(layout.conf)}


def write_conf(layout: Layout, shape: Shape) -> None:
    sites: dict[str, dict[str, object]] = {}
    for part in ("site", *["nodes"] * (shape.nodes > 1), *shape.options):
        for name, settings in tomllib.loads((SOURCE / f"conf/{part}.toml").read_text(encoding="utf-8")).items():
            sites.setdefault(name, {}).update(settings)
    for node in {*range(1, shape.nodes + 1), *shape.namenodes}:
        folder = layout.conf_of(node)
        folder.mkdir(parents=True, exist_ok=True)
        for name, settings in sites.items():
            _replace(folder / f"{name}.xml", _filled(_to_xml(settings), layout, shape, node))
        _replace(folder / "log4j.properties", (SOURCE / "conf/log4j.properties").read_text(encoding="utf-8"))


def _filled(template: str, layout: Layout, shape: Shape, node: int) -> str:
    values = {
        "CONF": str(layout.conf),
        "DATA": str(layout.data),
        "LOGS": str(layout.logs),
        "STREAMING_JAR": str(next(layout.share.glob("tools/lib/hadoop-streaming-*.jar"))),
        "CORES": str(os.cpu_count() or 1),
        "CONTAINER_OPTIONS": container_options(layout, shape),
        "USER": USER,
        "NODE": str(node),
        "N": suffix(node),
        "REPLICAS": str(min(shape.nodes, 3)),
        "PRINCIPAL": kdc.SERVICE,
        "KEYTAB": f"{layout.kerberos}/hadoop.keytab",
    }
    template = re.sub(r"@(\d+)@", lambda match: str(port_on(node, int(match[1]))), template)
    return re.sub(r"@([A-Z_]+)@", lambda match: escape(values[match[1]]), template)


def write_env(layout: Layout, shape: Shape, java_home: Path) -> None:
    namenodes = ",".join(f"127.0.0.1:{port_on(node, 9870)}" for node in shape.namenodes)
    variables = _locations(layout, java_home) | {
        "HADOOP_CLIENT_OPTS": " ".join(client_options(layout, shape)),
        "CRAWLTUNE_HDFS": f"webhdfs://{namenodes}{crawls_folder()}",
    }
    if shape.httpfs:
        variables["CRAWLTUNE_HTTPFS"] = f"webhdfs://127.0.0.1:14000{crawls_folder()}"
    if shape.secure:
        variables |= kdc.variables(layout, USER)
    _replace(layout.root / "env", "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items()))


def _to_xml(settings: dict[str, object]) -> str:
    lines = ['<?xml version="1.0"?>', "<!-- Generated from dev/hadoop/conf. -->", "<configuration>"]
    for name, value in settings.items():
        text = str(value).lower() if isinstance(value, bool) else str(value)
        lines.append(f"  <property><name>{name}</name><value>{escape(text)}</value></property>")
    return "\n".join([*lines, "</configuration>", ""])


def _replace(path: Path, text: str) -> None:
    # A job may be reading the file while `up` runs again.
    draft = path.with_name(f"{path.name}.new")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)
