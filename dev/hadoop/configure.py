"""Write Hadoop's configuration, the JVM options and the file that clients source."""

import os
import pwd
import re
import shlex
import tomllib
from pathlib import Path
from xml.sax.saxutils import escape

from layout import SOURCE, Layout

# Hadoop takes the name from the account, whatever $USER says.
USER = pwd.getpwuid(os.getuid()).pw_name
CRAWLS = f"/user/{USER}/crawls"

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


def client_options(layout: Layout) -> list[str]:
    return [*JVM_OPTIONS, f"-XX:SharedArchiveFile={layout.class_cache}/client.jsa"]


def container_options(layout: Layout) -> str:
    # A class archive is used only if its jars lead the classpath, and YARN's $CLASSPATH starts with the work folder.
    return f"@{layout.class_cache}/container.options -cp {layout.class_cache}/classpath.jar:$CLASSPATH"


def environment(layout: Layout, java_home: Path) -> dict[str, str]:
    """Return an environment in which another Hadoop's variables cannot reach this cluster."""
    foreign = ("HADOOP_", "HDFS_", "YARN_", "MAPRED_", "CLASSPATH")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    return inherited | _locations(layout, java_home)


def _locations(layout: Layout, java_home: Path) -> dict[str, str]:
    return {"JAVA_HOME": str(java_home), "HADOOP_HOME": str(layout.home), "HADOOP_CONF_DIR": str(layout.conf)}


def write_conf(layout: Layout) -> None:
    layout.conf.mkdir(parents=True, exist_ok=True)
    values = {
        "CONF": str(layout.conf),
        "DATA": str(layout.data),
        "LOGS": str(layout.logs),
        "STREAMING_JAR": str(next(layout.share.glob("tools/lib/hadoop-streaming-*.jar"))),
        "CORES": str(os.cpu_count() or 1),
        "CONTAINER_OPTIONS": container_options(layout),
    }
    template = (SOURCE / "conf/site.toml").read_text(encoding="utf-8")
    for name, settings in tomllib.loads(template).items():
        xml = re.sub(r"@([A-Z_]+)@", lambda match: escape(values[match[1]]), _to_xml(settings))
        _replace(layout.conf / f"{name}.xml", xml)
    _replace(layout.conf / "log4j.properties", (SOURCE / "conf/log4j.properties").read_text(encoding="utf-8"))


def write_env(layout: Layout, java_home: Path) -> None:
    variables = _locations(layout, java_home) | {
        "HADOOP_CLIENT_OPTS": " ".join(client_options(layout)),
        "CRAWLTUNE_HDFS": f"webhdfs://127.0.0.1:9870{CRAWLS}",
    }
    _replace(layout.root / "env", "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items()))


def _to_xml(settings: dict[str, object]) -> str:
    lines = ['<?xml version="1.0"?>', "<!-- Generated from dev/hadoop/conf/site.toml. -->", "<configuration>"]
    for name, value in settings.items():
        text = str(value).lower() if isinstance(value, bool) else str(value)
        lines.append(f"  <property><name>{name}</name><value>{escape(text)}</value></property>")
    return "\n".join([*lines, "</configuration>", ""])


def _replace(path: Path, text: str) -> None:
    # A job may be reading the file while `up` runs again.
    draft = path.with_name(f"{path.name}.new")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)
