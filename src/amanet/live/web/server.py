"""The loopback web server, which sends state to the page and receives its commands."""

import asyncio
import json
import socket
import threading
import time
import uuid
import webbrowser
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import asdict
from importlib.resources import files
from typing import Any, Self

from jinja2 import Environment, PackageLoader

from amanet.exceptions import AmanetError
from amanet.live.web.outcome import Outcome
from amanet.utils.formatting import show_as_options
from amanet.utils.optional import import_extra

ADDRESS = "127.0.0.1"
DEFAULT_PORTS = (*range(8730, 8740), 0)  # fixed, so that an open page finds the next command
MAX_CLIENTS = 16
MAX_PENDING_COMMANDS = 256
RECONNECT_TIMEOUT_SECONDS = 0.8
BROWSER_TIMEOUT_SECONDS = 30.0
CONTENT_TYPES = {"js": "text/javascript", "css": "text/css"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class PageServer:
    """Serves `pages/NAME.html` from a thread. A slow client skips to the newest state."""

    def __init__(self, name: str, port: int | None = None) -> None:
        self._web = import_extra("aiohttp.web", "live")
        self._run_id = uuid.uuid4().hex  # a page of another run reloads
        self._files = _load_page_files(name, self._run_id)
        self._port = port
        self._state: dict[str, Any] = {"phase": "connecting"}
        self._clients: dict[Any, asyncio.Event] = {}
        self._commands: deque[str] = deque(maxlen=MAX_PENDING_COMMANDS)
        self._connected, self._closed = threading.Event(), threading.Event()
        self._browser_deadline = 0.0

    def __enter__(self) -> Self:
        listener = _create_listener(DEFAULT_PORTS if self._port is None else (self._port,))
        port = listener.getsockname()[1]
        self.url = f"http://{ADDRESS}:{port}/"
        self._hosts = {f"{ADDRESS}:{port}", f"localhost:{port}"}
        started: Future[None] = Future()
        self._thread = threading.Thread(
            target=asyncio.run, args=[self._run_server(listener, started)], daemon=True
        )
        self._thread.start()
        started.result(timeout=60)
        return self

    def __exit__(self, exception_type: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, KeyboardInterrupt | BrokenPipeError):
            self.publish_outcome(Outcome("Stopped"))
        elif error is not None:
            details = [show_as_options(str(error) or type(error).__name__)]
            self.publish_outcome(Outcome("Stopped by an error", details, failed=True))
        self._closed.set()
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join(timeout=3)

    @property
    def has_clients(self) -> bool:
        return bool(self._clients)

    @property
    def is_attended(self) -> bool:
        """Whether a page has connected, or a browser is still starting."""
        return self._connected.is_set() or time.monotonic() < self._browser_deadline

    def open_browser(self) -> None:
        """Open the page without blocking, unless one that is already open reconnects."""

        def open_url() -> None:
            if self._connected.wait(RECONNECT_TIMEOUT_SECONDS) or self._closed.is_set():
                return
            if not webbrowser.open(self.url):  # some browsers block the caller until they exit
                self._browser_deadline = 0.0

        self._browser_deadline = time.monotonic() + BROWSER_TIMEOUT_SECONDS
        threading.Thread(target=open_url, daemon=True).start()

    def publish_outcome(self, outcome: Outcome, **state: Any) -> None:
        """Show the last screen."""
        self.publish_state({"phase": "ended", "outcome": asdict(outcome), **state})

    def publish_state(self, state: dict[str, Any]) -> None:
        """Send `state` to all clients without blocking."""
        self._state = state
        if self._clients:
            self._loop.call_soon_threadsafe(self._wake_clients)

    def pop_commands(self) -> list[str]:
        """Return the commands received since the last call."""
        return [self._commands.popleft() for _ in range(len(self._commands))]

    def _wake_clients(self) -> None:
        for changed in self._clients.values():
            changed.set()

    async def _run_server(self, listener: socket.socket, started: Future[None]) -> None:
        self._loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
        server = self._web.Server(self._handle_request, access_log=None)
        runner = self._web.ServerRunner(server, shutdown_timeout=0.5)
        await runner.setup()
        await self._web.SockSite(runner, listener).start()
        started.set_result(None)
        await self._stopping.wait()
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*map(self._close_client, self._clients)), 0.5)
        await runner.cleanup()

    async def _close_client(self, client: Any) -> None:
        with suppress(ConnectionError):
            await self._send_state(client)
        await client.close()

    async def _send_state(self, client: Any) -> None:
        await client.send_str(json.dumps(self._state | {"run_id": self._run_id}))

    async def _handle_request(self, request: Any) -> Any:
        # Any site can make a browser call this port. Host prevents DNS rebinding, and Origin CSRF.
        host = request.headers.get("Host", "").lower()
        if host not in self._hosts or request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            return self._web.Response(status=403, text=f"Open {self.url} directly.")
        if request.method == "GET" and request.path == "/socket":
            return await self._handle_websocket(request)
        if request.method != "GET" or request.path not in self._files:
            return self._web.Response(status=404)
        text, content_type = self._files[request.path]
        return self._web.Response(text=text, content_type=content_type, headers=HEADERS)

    async def _handle_websocket(self, request: Any) -> Any:
        if len(self._clients) >= MAX_CLIENTS:
            return self._web.Response(status=503, text="Too many pages are open.")
        client = self._web.WebSocketResponse(max_msg_size=1024, compress=False)
        await client.prepare(request)
        self._clients[client] = changed = asyncio.Event()
        self._connected.set()
        sender = asyncio.create_task(self._send_states(client, changed))
        try:
            async for message in client:
                if isinstance(message.data, str):
                    self._commands.append(message.data)
        finally:
            sender.cancel()
            del self._clients[client]
        return client

    async def _send_states(self, client: Any, changed: asyncio.Event) -> None:
        with suppress(ConnectionError):
            while True:
                changed.clear()
                await self._send_state(client)
                await changed.wait()


def _create_listener(ports: tuple[int, ...]) -> socket.socket:
    """Listen on the first free one of `ports`."""
    for port in ports[:-1]:
        with suppress(OSError):
            return socket.create_server((ADDRESS, port))
    try:
        return socket.create_server((ADDRESS, ports[-1]))
    except (OSError, OverflowError) as error:
        raise AmanetError(f"Cannot serve on port {ports[-1]} ({error}). Set another `port`.") from error


def _load_page_files(name: str, run_id: str) -> dict[str, tuple[str, str]]:
    """Return the text and the content type at each of a page's paths."""
    templates = Environment(loader=PackageLoader("amanet.live.web", "pages"), autoescape=True)
    served = {"/": (templates.get_template(f"{name}.html").render(name=name, run_id=run_id), "text/html")}
    for file in (files("amanet.live.web") / "pages").iterdir():
        if content_type := CONTENT_TYPES.get(file.name.rpartition(".")[2]):
            served[f"/{file.name}"] = (file.read_text(encoding="utf-8"), content_type)
    return served
