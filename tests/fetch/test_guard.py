import asyncio
import socket

import pytest
from aiohttp.abc import AbstractResolver

from crawltune.fetch.client import HttpClient
from crawltune.fetch.guard import AddressGuard, RefusedError
from crawltune.fetch.with_requests import RequestsProtocol
from crawltune.settings import Settings
from dev.web import page, serve


class EveryNameIsLoopback(AbstractResolver):
    async def resolve(self, host, port=0, family=socket.AF_INET):
        return [{"hostname": host, "host": "127.0.0.1", "port": port, "family": socket.AF_INET, "proto": 0, "flags": 0}]

    async def close(self):
        pass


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


@pytest.mark.parametrize("given", [{"http.protocol": "requests"}, {"http.proxy.host": "127.0.0.1"}])
def test_the_guard_holds_with_requests_and_with_a_proxy(given):
    async def get(web):
        client = HttpClient(Settings(given | {"http.proxy.port": web.port}), AddressGuard(""), EveryNameIsLoopback())
        try:
            await client.get(f"http://other.test:{web.port}/", -1, keep_alive=False)
        finally:
            await client.close()

    with serve({"127.0.0.1": {"/": page("Inside")}}) as web, pytest.raises(RefusedError):
        asyncio.run(get(web))
    assert web.log == []


def test_requests_checks_the_address_that_it_really_connects_to():
    with serve({"127.0.0.1": {"/": page("Inside")}}) as web, pytest.raises(RefusedError):
        asyncio.run(RequestsProtocol(Settings(), AddressGuard("")).get(web.url(), {}, -1, None, False))
    assert web.log == []


def test_a_name_is_judged_by_what_it_resolves_to():
    async def status(url):
        client = HttpClient(Settings(), AddressGuard("allowed.test"), EveryNameIsLoopback())
        try:
            return (await client.get(url, -1, keep_alive=False)).status
        finally:
            await client.close()

    with serve({"127.0.0.1": {"/": page("Inside")}}) as web:
        with pytest.raises(RefusedError):
            asyncio.run(status(f"http://other.test:{web.port}/"))
        assert web.log == []
        assert asyncio.run(status(f"http://allowed.test:{web.port}/")) == 200
