"""Where a bucket is and who asks: from an Airflow connection, the AWS_* variables, or whatever else AWS's SDK reads."""

from __future__ import annotations

import os
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from crawltune.errors import BadInputError
from crawltune.storage.fs.grants import grant_for
from crawltune.support.certificates import named_authorities

KEY, SECRET, TOKEN = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"
REGION, ENDPOINT = "AWS_REGION", "AWS_ENDPOINT_URL"
PAYER, PROXY, VIRTUAL_HOST = "AWS_REQUEST_PAYER", "AWS_PROXY_URL", "AWS_VIRTUAL_HOSTED_STYLE_REQUEST"
# How the client is to ask. It knows them by these names, and a task needs them as much as the keys.
# fmt: off
_OPTIONS = (
    "AWS_SERVER_SIDE_ENCRYPTION", "AWS_SSE_KMS_KEY_ID", "AWS_SSE_BUCKET_KEY_ENABLED", "AWS_SSE_CUSTOMER_KEY_BASE64",
    "AWS_CHECKSUM_ALGORITHM", "AWS_UNSIGNED_PAYLOAD", "AWS_DISABLE_BULK_DELETE", "AWS_S3_EXPRESS",
    PAYER, PROXY, VIRTUAL_HOST,
)
# fmt: on
_OF_MACHINE = ("iam-role", "container-role", "assume-role-with-web-identity")  # a worker has its own


def _first(values: Mapping[str, str], *names: str) -> str:
    return next(filter(None, map(values.get, names)), "")


class Account:
    def __init__(self, bucket: str) -> None:
        grant = grant_for(f"s3://{bucket}")
        given = grant.aws
        self.authorities = grant.authorities + named_authorities("AWS_CA_BUNDLE")
        self.verifies = grant.verifies
        self.options = {name: value for name in _OPTIONS if (value := given.get(name) or os.environ.get(name))}
        keys = given if KEY in given else os.environ
        self.region = given.get(REGION) or _first(os.environ, REGION, "AWS_DEFAULT_REGION")
        self.endpoint = given.get(ENDPOINT) or _first(os.environ, f"{ENDPOINT}_S3", ENDPOINT, "AWS_ENDPOINT")
        self._keys = {name: keys[name] for name in (KEY, SECRET, TOKEN) if keys.get(name)}
        self._credentials: Any = None
        has_file = Path(os.environ.get("AWS_CONFIG_FILE") or "~/.aws/config").expanduser().exists()
        # The SDK takes 0.2 s to load in each process, so it is asked only for what the variables leave open.
        if not self._has_keys or (has_file and not (self.region and self.endpoint)):
            self._ask_sdk(bucket)

    @property
    def _has_keys(self) -> bool:
        return KEY in self._keys and SECRET in self._keys

    def is_on(self, option: str) -> bool:
        return self.options.get(option, "").lower() in ("1", "true", "on", "yes", "y", "requester")

    def _ask_sdk(self, bucket: str) -> None:
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError, ClientError
        from botocore.session import Session

        try:
            session = Session()
            proxies = dict.fromkeys(("http", "https"), self.options[PROXY]) if PROXY in self.options else {}
            session.set_default_client_config(Config(proxies=proxies))  # for STS
            profile = session.get_scoped_config()
            services = session.full_config.get("services", {}).get(profile.get("services"), {})
            self.region = self.region or session.get_config_variable("region") or ""
            self.endpoint = self.endpoint or (services.get("s3") or profile).get("endpoint_url", "")
            if not self._has_keys:
                self._credentials = session.get_credentials()
                if not (self._credentials and self._credentials.get_frozen_credentials()):
                    raise BadInputError(f"There are no keys for s3://{bucket}. Set {KEY} and {SECRET}, or AWS_PROFILE.")
        except (BotoCoreError, ClientError) as error:
            raise BadInputError(f"Cannot get keys for s3://{bucket}: {error}") from None

    def keys(self) -> dict[str, str]:
        """Those of a role are renewed when they near their end."""
        if not self._credentials:
            return self._keys
        frozen = self._credentials.get_frozen_credentials()
        return {KEY: frozen.access_key, SECRET: frozen.secret_key} | ({TOKEN: frozen.token} if frozen.token else {})

    def for_client(self) -> Any:
        keys = self.keys()
        return {
            "access_key_id": keys[KEY],
            "secret_access_key": keys[SECRET],
            "token": keys.get(TOKEN),
            "expires_at": datetime.now(UTC) + timedelta(minutes=6) if self._credentials else None,
        }

    def for_tasks(self) -> dict[str, str]:
        is_shared = not self._credentials or self._credentials.method not in _OF_MACHINE
        place = {name: value for name, value in ((REGION, self.region), (ENDPOINT, self.endpoint)) if value}
        return place | self.options | (self.keys() if is_shared else {})
