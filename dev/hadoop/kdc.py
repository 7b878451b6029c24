"""A Kerberos realm on loopback, served by MIT's KDC."""

import os
import pwd
import secrets
import shutil
from pathlib import Path

from layout import ClusterError, Layout
from toolchain import run_logged

REALM = "CRAWLTUNE.TEST"
PORT = 8800
CRAWLER = "crawler"  # not HDFS's superuser, so that permissions count
SERVICE = f"hadoop/localhost@{REALM}"
# Hadoop takes the name from the account, whatever $USER says.
USER = pwd.getpwuid(os.getuid()).pw_name
# A secure shuffle serves only files that the job's user owns, and here every container runs as this account. So only
# the account's own principal can run reducers. CRAWLER is one that has no account.
KEYTABS = {"hadoop": (SERVICE, "HTTP/127.0.0.1", "HTTP/localhost"), CRAWLER: (CRAWLER,), USER: (USER,)}
STEP_SECONDS = 60
CONF = """\
[libdefaults]
default_realm = {realm}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
qualify_shortname = ""
rdns = false
udp_preference_limit = 1

[realms]
{realm} = {{
  kdc = 127.0.0.1:{port}
  kdc_listen = 127.0.0.1:{port}
  kdc_tcp_listen = 127.0.0.1:{port}
  database_name = {folder}/principals
  key_stash_file = {folder}/stash
  max_life = 24h
  max_renewable_life = 7d
}}

[logging]
kdc = STDERR
"""


def program(name: str) -> str:
    if found := shutil.which(name, path=f"{os.environ.get('PATH', '')}:/usr/sbin"):
        return found
    raise ClusterError(
        f"SECURE=1 needs `{name}`. Install curl and MIT Kerberos: on Debian, krb5-kdc, krb5-admin-server and krb5-user"
    )


def conf_file(layout: Layout) -> Path:
    return layout.kerberos / "krb5.conf"


def variables(layout: Layout, keytab: str) -> dict[str, str]:
    """With these, GSSAPI gets and renews tickets by itself."""
    return {
        "KRB5_CONFIG": str(conf_file(layout)),
        "KRB5CCNAME": f"FILE:{layout.kerberos}/{keytab}.tickets",
        "KRB5_CLIENT_KTNAME": f"{layout.kerberos}/{keytab}.keytab",
    }


def environment(layout: Layout) -> dict[str, str]:
    return variables(layout, "hadoop") | {"KRB5_KDC_PROFILE": str(conf_file(layout))}


def create_once(layout: Layout) -> None:
    folder = layout.kerberos
    is_made = (folder / "done").exists() and all((folder / f"{name}.keytab").exists() for name in KEYTABS)
    if not is_made:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(mode=0o700)
    conf_file(layout).write_text(CONF.format(realm=REALM, port=PORT, folder=folder), encoding="utf-8")
    if is_made:
        return
    _run(layout, "kdb5_util", "create", "-s", "-P", secrets.token_hex())
    for keytab, principals in KEYTABS.items():
        for principal in principals:
            _run(layout, "kadmin.local", "addprinc", "-randkey", principal)
            _run(layout, "kadmin.local", "ktadd", "-k", f"{folder}/{keytab}.keytab", principal)
    (folder / "done").touch()


def log_in(layout: Layout) -> None:
    """Java's tools read only the ticket cache."""
    _run(layout, "kinit", "-k", "-i", SERVICE)


def _run(layout: Layout, name: str, *arguments: str) -> None:
    env = os.environ | environment(layout)
    run_logged(name, [program(name), *arguments], layout.logs / "kerberos.log", env, STEP_SECONDS)
