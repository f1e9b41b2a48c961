import http.client
import socket
from urllib.parse import urlsplit

import pytest

from amanet import AmanetError
from amanet.live.web.server import PageServer

pytest.importorskip("aiohttp")
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


@pytest.fixture(scope="module")
def server():
    with PageServer("live", 0) as running:
        yield running


def send_request(server, path, **headers):
    port = urlsplit(server.url).port
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    headers = {name: value.format(port=port) for name, value in headers.items()}
    connection.request("GET", path, headers=headers | (UPGRADE if path == "/socket" else {}))
    return connection


def get_status(server, path, **headers):
    connection = send_request(server, path, **headers)
    try:
        return connection.getresponse().status
    finally:
        connection.close()


@pytest.mark.parametrize(("path", "expected_status"), [("/", 200), ("/live.js", 200), ("/socket", 101)])
def test_only_its_own_host_and_origin_are_served(server, path, expected_status):
    assert get_status(server, path) == expected_status
    assert (
        get_status(server, path, Host="localhost:{port}", Origin="http://localhost:{port}") == expected_status
    )
    assert (
        get_status(server, path, Host="rebound.example:{port}", Origin="http://rebound.example:{port}") == 403
    )
    for origin in ("http://other.example", "http://127.0.0.1:1", "http://127.0.0.1:{port}.example", "null"):
        assert get_status(server, path, Origin=origin) == 403


@pytest.mark.parametrize("path", ["/../server.py", "/%2e%2e/server.py", "/record.html"])
def test_no_other_file_is_served(server, path):
    assert get_status(server, path) == 404


def test_it_listens_on_loopback_alone(monkeypatch):
    listeners, create = [], socket.create_server
    monkeypatch.setattr(
        socket, "create_server", lambda address: listeners.append(create(address)) or listeners[0]
    )
    with PageServer("live", 0):
        assert listeners[0].getsockname()[0] == "127.0.0.1"


def test_a_client_that_reads_nothing_is_skipped_without_blocking(wait_until):
    with PageServer("live", 0) as server:
        stuck = send_request(server, "/socket")
        wait_until(lambda: server.has_clients)
        for _ in range(2000):  # 2 GB, if it were queued
            server.publish_state({"filler": "x" * 2**20})
        assert get_status(server, "/") == 200
    stuck.close()


def test_the_default_port_is_the_first_free_one(server, monkeypatch):
    with PageServer("live", 0) as stopped:
        ports = (urlsplit(server.url).port, urlsplit(stopped.url).port, 0)
    monkeypatch.setattr("amanet.live.web.server.DEFAULT_PORTS", ports)
    for _ in range(2):
        with PageServer("live") as restarted:
            assert restarted.url == stopped.url


def test_a_port_in_use_is_refused(server):
    with pytest.raises(AmanetError, match="`port`"), PageServer("live", urlsplit(server.url).port):
        pass
