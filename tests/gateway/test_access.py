import base64
import gzip

import pytest

from surefoot.errors import SettingsError
from surefoot.gateway.access import Access
from surefoot.gateway.server import claim_port
from surefoot.settings.gateway import GatewaySettings
from tests.support.gateway import gateway_on
from tests.support.scripted import ScriptedBackend, says

HELLO = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
TEAM = {"host": "0.0.0.0", "api_key": "sesame", "allowed_hosts": ("LLM.example.com",)}


def status(headers, **settings):
    refusal = Access(GatewaySettings(**settings)).refusal(headers, needs_key=True)
    return refusal.status if refusal else 200


@pytest.mark.parametrize(
    ("host", "local", "team"),
    [
        ("127.0.0.1:8787", 200, 200),
        ("LOCALHOST", 200, 200),
        ("[::1]:8787", 200, 200),
        ("192.0.2.7:8787", 403, 200),
        ("llm.example.com:443", 403, 200),
        ("other.example.com", 403, 403),
        ("localhost.example.com", 403, 403),
        ("127.0.0.1.example.com:8787", 403, 403),
    ],
)
def test_only_the_gateways_own_names_are_served(host, local, team):
    assert status({"host": host}) == local
    assert status({"host": host, "x-api-key": "sesame"}, **TEAM) == team


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        ("http://127.0.0.1:8787", 200),
        ("https://llm.example.com", 200),
        ("http://127.0.0.1:3000", 403),
        ("https://other.example.com", 403),
        ("null", 403),
    ],
)
def test_another_sites_page_is_refused_even_with_the_key(origin, expected):
    assert status({"host": "127.0.0.1:8787", "origin": origin, "x-api-key": "sesame"}, **TEAM) == expected


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"x-api-key": "sesame"}, 200),
        ({"authorization": "bearer sesame", "x-api-key": "other"}, 200),
        ({"authorization": "Basic " + base64.b64encode(b"anyone:sesame").decode()}, 200),
        ({}, 401),
        ({"x-api-key": "sésame\udcff"}, 401),
        ({"authorization": "Basic é"}, 401),
    ],
)
def test_the_key_is_taken_in_each_clients_way(headers, expected):
    assert status(headers, **TEAM) == expected


@pytest.mark.parametrize("host", ["0.0.0.0", "192.0.2.7"])
def test_a_bind_beyond_loopback_needs_a_key(host):
    with pytest.raises(SettingsError, match="needs an API key"):
        claim_port(GatewaySettings(host=host, port=0))


async def test_every_route_but_health_asks_for_the_key():
    backend = ScriptedBackend(says("No."))
    async with gateway_on(backend, api_key="sesame") as clients:
        for method, path in [("POST", "/v1/messages"), ("GET", "/v1/models"), ("GET", "/metrics"), ("GET", "/status")]:
            async with clients.http.request(method, path, json=HELLO) as response:
                assert (response.status, (await response.json())["error"]["type"]) == (401, "authentication_error")
                assert response.headers["www-authenticate"].startswith("Basic")
        async with clients.http.get("/health") as response:
            assert (response.status, await response.json()) == (200, {"status": "ok"})
    assert not backend.requests


async def test_a_body_over_the_limit_gets_a_413_however_it_is_sent():
    big = b" " * (32 * 2**20 + 1)

    async def chunks():
        yield big

    async with gateway_on(ScriptedBackend(says("No."))) as clients:
        for data, headers in [
            (chunks(), {"content-length": str(len(big))}),
            (chunks(), {}),
            (gzip.compress(big, 1), {"content-encoding": "gzip"}),
        ]:
            async with clients.http.post("/v1/messages", data=data, headers=headers) as response:
                error = (await response.json())["error"]
            assert (response.status, error["type"]) == (413, "request_too_large") and "32 MB" in error["message"]


async def test_an_unknown_path_is_a_json_404_with_directions_and_the_proxys_request_id(caplog):
    caplog.set_level("INFO", "surefoot.gateway")
    async with (
        gateway_on(ScriptedBackend(says("No."))) as clients,
        clients.http.post("/v1/v1/messages", headers={"x-request-id": "from-nginx"}) as response,
    ):
        assert "'/v1/v1/messages'; try POST /v1/messages" in (await response.json())["error"]["message"]
    assert [record.fields["path"] for record in caplog.records if record.msg == "refused"] == ["/v1/v1/messages"]
    assert (response.status, response.headers["request-id"]) == (404, "from-nginx")
