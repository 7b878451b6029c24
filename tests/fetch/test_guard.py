import asyncio

import pytest

from crawltune.config import Settings
from crawltune.fetch.http.client import HttpClient
from crawltune.fetch.http.guard import AddressGuard, RefusedError
from crawltune.urls.normalize import host_of
from dev.web import page, serve


async def status_of(url, settings, allowed=""):
    client = HttpClient(Settings(settings), AddressGuard(allowed))
    try:
        return (await client.get(url, await client.route(host_of(url)), -1, {}, keep_alive=False)).status
    finally:
        await client.close()


@pytest.mark.parametrize(
    ("address", "permitted"),
    [
        *((each, False) for each in ("127.0.0.1", "0.0.0.0", "10.1.2.3", "169.254.1.1", "100.64.0.1", "224.0.0.1")),
        *((each, False) for each in ("[::1]", "fe80::1", "fd00::1", "::ffff:10.0.0.1")),
        *((each, True) for each in ("192.168.7.7", "1.2.3.4", "2a00::1")),
    ],
)
def test_the_rule(address, permitted):
    assert AddressGuard("192.168.0.0/16").permits("name.test", address) == permitted


@pytest.mark.parametrize("given", [{}, {"http.protocol": "requests"}, {"http.proxy.host": "127.0.0.1"}])
def test_a_name_is_judged_by_what_it_resolves_to(given, names):
    names.update(dict.fromkeys(("other.test", "allowed.test"), "127.0.0.1"))
    with serve({"127.0.0.1": lambda request: page("Inside")}) as web:
        settings = given | {"http.proxy.port": web.port}
        with pytest.raises(RefusedError):
            asyncio.run(status_of(f"http://other.test:{web.port}/", settings, "allowed.test"))
        assert web.log == []
        assert asyncio.run(status_of(f"http://allowed.test:{web.port}/", settings, "allowed.test")) == 200


@pytest.mark.parametrize("protocol", ["builtin", "requests"])
def test_a_second_answer_from_dns_cannot_slip_past(protocol, names):
    answers = iter(["127.20.0.2"])
    names["shifty.test"] = lambda: next(answers, "127.0.0.1")
    with serve({"127.0.0.1": {"/": page("Inside")}, "127.20.0.2": {"/": page("Allowed")}}) as web:
        asyncio.run(status_of(f"http://shifty.test:{web.port}/", {"http.protocol": protocol}, "127.20.0.2"))
    assert [hit.host for hit in web.log] == ["127.20.0.2"]
