"""The services that `notify.url` names. Their URLs are secrets, so no message or log repeats them."""

from __future__ import annotations

import hashlib
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from typing import Any

import msgspec

from crawltune.deliver.notices import wording
from crawltune.deliver.notices.notice import Notice
from crawltune.errors import BadInputError
from crawltune.support.extras import how_to_install

_BETWEEN = re.compile(r"[\s,]+(?=[a-z0-9]+://)", re.IGNORECASE)


@contextmanager
def _unlogged() -> Iterator[list[logging.LogRecord]]:
    logger, handler = logging.getLogger("apprise"), BufferingHandler(1000)
    before = logger.handlers, logger.propagate
    logger.handlers, logger.propagate = [handler], False
    try:
        yield handler.buffer
    finally:
        logger.handlers, logger.propagate = before


class Service:
    def __init__(self, url: str, number: int) -> None:
        try:
            import apprise
        except ImportError:
            raise BadInputError(f"notify.url needs Apprise. Run {how_to_install('notify')}.") from None
        with _unlogged():
            self._plugin: Any = apprise.Apprise.instantiate(url)
        if self._plugin is None:
            raise BadInputError(
                f"Apprise cannot read URL number {number} of notify.url. A webhook's starts with json:// or jsons://."
            )
        self.name = f"{self._plugin.service_name} (URL number {number} of notify.url)"
        self.key = hashlib.sha256(url.encode()).hexdigest()[:6]  # too short to check a guessed password against

    def send(self, notice: Notice) -> str | None:
        """Returns why it failed, if it did."""
        import apprise

        plugin = self._plugin
        if plugin.service_name == "JSON":
            plugin.redirects = False  # the POST would become a GET without the notice, and count as sent
            plugin.payload_extras |= msgspec.to_builtins(notice) | {"events": notice.events}
        title = wording.title(notice)
        room = plugin.body_maxlen - (0 if plugin.title_maxlen > 0 else len(title) + 10)
        kind = "failure" if notice.failures else "warning" if notice.outages else "info"
        with _unlogged() as records:
            sender = apprise.Apprise(plugin, asset=apprise.AppriseAsset(async_mode=False))
            if sender.notify(wording.body(notice, max(room, 100)), title, kind, body_format="text"):
                return None
        status = re.search(r"error=(\d{3})", " ".join(each.getMessage() for each in records))
        return f"it answered HTTP {status[1]}" if status else "it could not be reached, or refused the message"


def services_in(urls: str) -> list[Service]:
    return [Service(url, number) for number, url in enumerate(filter(None, _BETWEEN.split(urls.strip(" ,\n"))), 1)]
