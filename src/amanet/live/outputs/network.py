"""Decisions as UDP datagrams, in JSON or in Open Sound Control."""

import json
import socket
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from amanet.exceptions import AmanetError
from amanet.utils.optional import import_extra


class UdpOutput:
    """Sends each output line as one datagram of JSON to the host and port in `url`."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            if not (parts.hostname and parts.port) or parts.path.strip("/"):
                raise ValueError("expected a host and a port only")
            # Prefer IPv4: "localhost" may resolve to ::1 first, where few receivers listen.
            addresses = socket.getaddrinfo(parts.hostname, parts.port, type=socket.SOCK_DGRAM)
            preferred = min(addresses, key=lambda address: address[0] != socket.AF_INET)
            self._address = preferred[4]
            self._socket = socket.socket(preferred[0], socket.SOCK_DGRAM)
        except (ValueError, OSError) as error:
            example = f"{url.partition(':')[0]}://127.0.0.1:9000"
            raise AmanetError(f"Cannot use `output={url!r}` ({error}). Write it as {example}.") from error
        self._socket.setblocking(False)

    def send_decision(self, fields: dict[str, Any]) -> None:
        for datagram in self._encode_datagrams(fields):
            with suppress(OSError):  # a receiver that is absent or slow must not stop decoding
                self._socket.sendto(datagram, self._address)

    def close(self) -> None:
        self._socket.close()

    def _encode_datagrams(self, fields: dict[str, Any]) -> list[bytes]:
        return [json.dumps(fields).encode()]


class OscOutput(UdpOutput):
    """Sends the decision, status, control value and probabilities as separate OSC messages."""

    def __init__(self, url: str) -> None:
        self._build_message = import_extra("pythonosc.osc_message_builder", "live").build_msg
        super().__init__(url)

    def _encode_datagrams(self, fields: dict[str, Any]) -> list[bytes]:
        messages = {
            "decision": [fields["decision"] or ""],
            "status": [fields["status"]],
            "control": [float(fields.get("control") or 0)],
            "probabilities": list((fields["probabilities"] or {}).values()),
        }
        return [
            self._build_message(f"/amanet/{name}", values).dgram
            for name, values in messages.items()
            if values
        ]
