import gc
import json
import math
import shutil
import socket
import subprocess
import sys
import time

import pytest

from amanet import AmanetError, Page, Source, run_live
from amanet.live.outputs import keyboard
from amanet.live.outputs.dispatch import open_outputs

pytest.importorskip("aiohttp")
CLASSES = ["left", "right"]


@pytest.fixture
def create_receiver():
    receivers = []

    def create_receiver():
        receivers.append(receiver := socket.socket(type=socket.SOCK_DGRAM))
        receiver.bind(("127.0.0.1", 0))
        receiver.setblocking(False)
        return receiver

    yield create_receiver
    for receiver in receivers:
        receiver.close()


def receive_datagrams(receiver):
    try:
        while True:
            yield receiver.recv(65536)
    except BlockingIOError:
        return


@pytest.mark.isolated
def test_udp_osc_and_the_callback_receive_every_decision_and_a_final_release(decoder, create_receiver):
    from pythonosc.osc_message import OscMessage

    udp, osc, lines, decisions = create_receiver(), create_receiver(), [], []
    urls = [
        f"udp://127.0.0.1:{udp.getsockname()[1]}",
        f"osc://127.0.0.1:{osc.getsockname()[1]}",
        "udp://127.0.0.1:9",
    ]
    source = Source(simulate=True, speed=math.inf)
    callbacks = {"on_line": lines.append, "on_decision": decisions.append}
    run_live(decoder, source, output=urls, duration=4, page=Page(browser=False), **callbacks)

    expected = [json.loads(line) for line in lines]
    *received, last = map(json.loads, receive_datagrams(udp))
    assert received == expected and (last["decision"], last["status"]) == (None, "no signal")
    assert [decision.status for decision in decisions] == [line["status"] for line in [*expected, last]]
    messages = [OscMessage(datagram) for datagram in receive_datagrams(osc)]
    labels, probabilities = (
        [message.params for message in messages if message.address == f"/amanet/{name}"]
        for name in ("decision", "probabilities")
    )
    assert labels == [[line["decision"] or ""] for line in [*expected, last]]
    assert probabilities[-1] == pytest.approx(list(expected[-1]["probabilities"].values()))


@pytest.mark.parametrize(
    ("output", "keys", "message"),
    [
        ("tcp://127.0.0.1:9000", None, "udp://HOST:PORT"),
        ("udp://127.0.0.1", None, "udp://127.0.0.1:9000"),
        ("osc://127.0.0.1:70000", None, "osc://127.0.0.1:9000"),
        ((), "left=a", "output='keyboard'"),
        ("keyboard", "up=w", "the classes are left, right"),
    ],
)
def test_invalid_outputs_are_rejected(output, keys, message):
    with pytest.raises(AmanetError, match=message), open_outputs(output, keys, CLASSES):
        pass


def test_default_keys_follow_the_class_names():
    assert keyboard.parse_keys(None, ["LeftHand", "feet", "rest"]) == {"LeftHand": "left", "feet": "down"}
    assert keyboard.parse_keys("left=a, RH=d", ["left_hand", "right_hand"]) == {
        "left_hand": "a",
        "right_hand": "d",
    }
    with pytest.raises(AmanetError, match="keys='T1=1,T2=2'"):
        keyboard.parse_keys(None, ["T1", "T2"])


@pytest.fixture(scope="module")
def get_pressed_keys():
    """Start a private X server for pynput, and return a function that lists the keys held on it."""
    if sys.platform != "linux" or not shutil.which("Xvfb"):
        pytest.skip("requires Xvfb")
    display_module = pytest.importorskip("Xlib.display")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "64x64x8"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        display = display_module.Display()
        names = {display.keysym_to_keycode(0xFF51): "left", display.keysym_to_keycode(ord("d")): "d"}

        def get_pressed_keys():
            keymap = int.from_bytes(bytes(display.query_keymap()), "little")
            return {name for code, name in names.items() if keymap >> code & 1}

        yield get_pressed_keys
        gc.collect()  # pynput closes its connection when a controller is collected
        server.terminate()


def test_keys_are_held_during_a_decision_and_released_on_a_fault_a_stall_and_an_error(
    get_pressed_keys, wait_until, monkeypatch
):
    monkeypatch.setattr(keyboard, "WATCHDOG_SECONDS", 1.0)

    def send_until(label, expected):
        wait_until(lambda: send(None, {"time": 0, "decision": label}) or get_pressed_keys() == expected)

    with pytest.raises(ZeroDivisionError), open_outputs("keyboard", "left=left,right=d", CLASSES) as send:
        send_until("left", {"left"})
        send_until("right", {"d"})
        send_until(None, set())
        send_until("left", {"left"})
        time.sleep(keyboard.WATCHDOG_SECONDS)
        wait_until(lambda: not get_pressed_keys())
        send_until("right", {"d"})
        raise ZeroDivisionError
    wait_until(lambda: not get_pressed_keys())
    with (
        pytest.raises(AmanetError, match="unknown key 'banana'"),
        open_outputs("keyboard", "left=banana", CLASSES),
    ):
        pass
