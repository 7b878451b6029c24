import asyncio
import socket
import threading

import pytest

from crawltune.fetch.http.dns import Names
from crawltune.fetch.http.response import FetchError
from dev.web import page, serve
from tests.fetch.test_guard import status_of


def test_many_names_are_looked_up_at_once(names):
    together = threading.Barrier(100, timeout=20)
    names.update({f"n{n}.test": lambda: f"127.0.1.{together.wait() + 1}" for n in range(100)})

    async def every():
        return await asyncio.gather(*map(Names().addresses, names))

    assert len(set(asyncio.run(every()))) == 100


def test_answers_and_failures_are_remembered(names):
    asked = []

    def unknown():
        asked.append("dead")
        raise socket.gaierror(socket.EAI_NONAME, "unknown")

    names.update({"live.test": lambda: asked.append("live") or "127.0.0.9", "dead.test": unknown})
    for _ in range(3):
        assert asyncio.run(Names().addresses("live.test")) == ("127.0.0.9",)
        with pytest.raises(FetchError, match="dns: "):
            asyncio.run(Names().addresses("dead.test"))
    assert asked == ["live", "dead"]


@pytest.mark.parametrize("protocol", ["builtin", "requests"])
def test_a_look_up_does_not_count_against_the_time_out(names, protocol):
    names["slow.test"] = lambda: threading.Event().wait(0.9) or "127.0.0.1"
    with serve({"127.0.0.1": {"/": page("Home")}}) as web:
        settings = {"http.timeout": 400, "http.protocol": protocol}
        assert asyncio.run(status_of(f"http://slow.test:{web.port}/", settings, "slow.test")) == 200
