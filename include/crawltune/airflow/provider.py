"""What Airflow is told of this provider. Every Airflow process reads it as it starts, so it imports nothing."""

from __future__ import annotations

SECTION = "crawltune"
SITE_TYPE = "crawltune"  # Airflow warns of a type with an underscore
SITE_TITLE = "Site to crawl (crawltune)"

# The option NAME stands for the variable CRAWLTUNE_NAME.
PLAIN_OPTIONS = {
    "root": "The folder that holds the crawls. All workers and the API server share it. It may be on HDFS or S3.",
    "config": "A file with settings for every crawl of this Airflow.",
    "definitions_folder": "The folder of the crawl definitions that `all_dags()` schedules. A relative path starts "
    "from the DAGs folder. Empty: `include/crawls`, beside the DAGs folder.",
    "input_folders": "The folders, separated by commas, in which a form may name seed and rule files.",
    "site_connections": f"The connections of the type {SITE_TYPE}, separated by commas, that every crawl may use.",
    "auth_file": "A TOML file with passwords, headers or a login for named hosts.",
}
SECRET_OPTIONS = {
    "metadata_url": "The database for tuning history.",
    "sync_url": "The database that each crawl's pages are synced to.",
    "notify_url": "The Apprise URLs that get each crawl's notices.",
    "proxy_password": "The password for the proxy in `http.proxy.host`.",
}
# A connection's extras: the label, the type and the help of each. Airflow hides those with token or secret in the name.
SITE_EXTRAS = {
    "token": ("Bearer token", "string", "Sent in the header Authorization."),
    "secret_headers": ("Headers", "object", 'Sent with each request to the site, such as {"X-Api-Key": "..."}.'),
    "login_url": (
        "Login page",
        "string",
        "The page with the site's login form, such as /signin. Empty: the user and password are sent as Basic auth.",
    ),
    "user_field": ("Form's field for the user", "string", "Its name in the form's HTML. Empty: username."),
    "password_field": ("Form's field for the password", "string", "Its name in the form's HTML. Empty: password."),
    "secret_fields": ("Form's other fields", "object", 'Such as {"tenant": "acme"}.'),
}


def _option(description: str, **more: object) -> dict[str, object]:
    return {"description": description, "version_added": None, "type": "string", "example": None, "default": "", **more}


def _field(name: str, label: str, kind: str, description: str) -> dict[str, object]:
    hidden = {"format": "password"} if name == "token" else {}
    return {"label": label, "description": description, "schema": {"type": [kind, "null"], **hidden}}


def provider_info() -> dict[str, object]:
    """The plugin has an entry point of its own. Named here too, it would be loaded twice."""
    options = {name: _option(text) for name, text in PLAIN_OPTIONS.items()}
    options |= {name: _option(text, sensitive=True) for name, text in SECRET_OPTIONS.items()}
    options["preload"] = _option(
        "Load the crawler into the scheduler, so that LocalExecutor's tasks start sooner.",
        type="boolean",
        default="False",
    )
    site = {
        "connection-type": SITE_TYPE,
        "hook-class-name": "crawltune.airflow.sites.SiteHook",
        "hook-name": SITE_TITLE,
        "ui-field-behaviour": {
            "hidden-fields": ["schema", "port"],
            "relabeling": {"host": "Site", "login": "User"},
            "placeholders": {"host": "https://intranet.example.org"},
        },
        "conn-fields": {name: _field(name, *each) for name, each in SITE_EXTRAS.items()},
    }
    about = "Each option but `preload` stands for a variable, such as CRAWLTUNE_ROOT, which wins if it is set."
    return {
        "package-name": "crawltune",
        "name": "crawltune",
        "description": "A polite, incremental web crawler",
        "config": {SECTION: {"description": about, "options": options}},
        "connection-types": [site],
        "extra-links": [
            "crawltune.airflow.operators.TrackingLink",
            "crawltune.airflow.waits.FailedRoundLink",
            "crawltune.airflow.controller.ChangesLink",
        ],
    }
