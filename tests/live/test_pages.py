import re
import shutil
import threading
import time
import webbrowser
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import pytest

from amanet import AmanetError, practice, read, record, run_live
from amanet.live.options import Page, Protocol, Source
from amanet.live.sources.simulated import SimulatedStream
from amanet.live.web.server import PageServer

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=120_000)
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")
NO_BROWSER, BROWSER = Page(port=0, browser=False), Page(port=0)
SOURCE = Source(simulate=True, speed=5)
MARKUP = "<img src=x onerror=alert(1)>"
RNG = np.random.default_rng(0)
C3_INDEX = 3
CHANNEL_FAULTS = {
    "flat": lambda samples, times: 0,
    "detached": lambda samples, times: RNG.normal(0, 2, len(times)),
    "hum": lambda samples, times: samples + 3000 * np.sin(2 * np.pi * 50 * times),
    "noisy": lambda samples, times: RNG.normal(0, 400, len(times)),
    "missing": lambda samples, times: np.nan,
}


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, monkeypatch):
    monkeypatch.setattr(webbrowser, "open", lambda url: True)
    page, errors = browser.new_page(viewport={"width": 640, "height": 500}), []
    page.set_default_timeout(120_000)
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    yield page
    assert page.locator("img").count() == 0
    page.close()
    assert not [error for error in errors if not re.search("ERR_|WebSocket", error)]  # reconnection attempts


class FaultInjector:
    """Modifies the simulated stream. `transform` maps (samples, timestamps) to the same."""

    def __init__(self):
        self.transform, self.delay, self.is_silent = None, 0, False
        self.is_running = threading.Event()
        self.is_running.set()

    def set_channel_fault(self, fault):
        def transform(samples, times):
            samples[C3_INDEX] = fault(samples[C3_INDEX], times)
            return samples, times

        self.transform = transform


@pytest.fixture
def faults(monkeypatch, start_command):
    faults, get_time = FaultInjector(), SimulatedStream.get_time
    pull_chunk = SimulatedStream.pull_chunk

    def pull_faulty_chunk(stream, timeout):
        faults.is_running.wait()
        stream._start_time = time.monotonic() - stream._n_samples / stream.sfreq / stream._speed  # no backlog
        if faults.is_silent:
            time.sleep(timeout)
            return stream.create_empty_chunk()
        chunk = pull_chunk(stream, timeout)
        return transform(*chunk) if (transform := faults.transform) else chunk

    monkeypatch.setattr(SimulatedStream, "pull_chunk", pull_faulty_chunk)
    monkeypatch.setattr(SimulatedStream, "get_time", lambda stream: get_time(stream) + faults.delay)
    yield faults
    faults.is_running.set()


@pytest.mark.parametrize("command", ["live", "record", "practice"])
def test_each_page_shows_faults_then_stop_and_restart(page, start_command, faults, tmp_path, command):
    function, path = {
        "live": (run_live, None),
        "record": (record, tmp_path / "me.fif"),
        "practice": (practice, tmp_path / "me"),
    }[command]
    options = {"baseline": 0} if command == "live" else {}
    _, url = start_command(function, path, SOURCE, page=BROWSER, **options)
    page.goto(url)
    if command != "record":
        page.click("#continue")
    screen = page.locator("#decoding" if command == "live" else "#briefing")
    expect(screen).to_be_visible()
    site, notice = page.locator(".site", has_text=re.compile("^C3$")), page.locator("#notice")
    for state, fault in CHANNEL_FAULTS.items():
        faults.set_channel_fault(fault)
        expect(site).to_have_attribute("data-state", state)
        expect(page.locator("#advice")).to_contain_text(re.compile(f"C3 (mains )?{state}", re.I))
    faults.transform = None
    expect(page.locator("#quality")).to_have_text("8 of 8 channels good")

    faults.is_silent = True
    expect(notice).to_have_text("No signal. Waiting for the stream.")
    faults.is_silent = False
    expect(notice).to_be_hidden()
    faults.is_running.clear()
    expect(notice).to_have_text("No signal. The command is not responding.")
    expect(page.locator("#quality")).to_have_text("no signal")
    if command == "live":
        expect(page.locator("#decision")).to_have_text("no signal")
        expect(page.locator(".bar output")).to_have_text(["–", "–"])
    else:
        expect(page.locator("#start")).to_be_disabled()
    faults.is_running.set()
    expect(notice).to_be_hidden()

    start_command.stop()
    expect(page.locator("#outcome")).to_contain_text("Decoded" if command == "live" else "Nothing was saved")
    expect(screen).to_be_hidden()
    assert not list(tmp_path.iterdir())

    start_command(function, path, SOURCE, page=Page(port=urlsplit(url).port), **options)
    expect(page.locator("#quality")).to_have_text("8 of 8 channels good")
    expect(page.locator("#outcome")).to_be_hidden()


def test_unnamed_channels_are_assigned_before_the_baseline(page, start_command, tmp_path):
    source = replace(SOURCE, rename="C3=<img>,C4=EEG 2", channels="<img>,EEG 2")
    _, url = start_command(run_live, None, source, baseline=3600, save=tmp_path / "run.fif", page=BROWSER)
    page.goto(url)
    expect(page.locator("#problem")).to_contain_text("requires electrode positions")
    expect(page.locator("#continue")).to_be_disabled()
    for name, label in (("C3", "<img> → C3"), ("C4", "EEG 2 → C4")):
        page.get_by_role("button", name=name, exact=True).click()
        expect(page.locator("#channels")).to_contain_text(label)
    page.click("#continue")
    page.click("#skip")
    page.click("#finish")
    expect(page.locator("#outcome-details")).to_contain_text(f"Saved {tmp_path / 'run.fif'}.")
    expect(page.locator("code")).to_contain_text("--channels C3,C4 --rename C3=C3,C4=C4")
    assert read(tmp_path / "run.fif").ch_names == ("C3", "C4")


def test_the_live_page_follows_the_intent_and_the_status(page, start_command, faults, decoder, wait_until):
    names, decisions = [f"left {MARKUP}", "right"], []
    decoder = replace(decoder, classes=np.array(names))
    _, url = start_command(run_live, decoder, SOURCE, page=NO_BROWSER, on_decision=decisions.append)
    page.goto(url)
    for name in names:
        page.get_by_role("button", name=name).click()
        expect(page.locator(".bar.chosen span")).to_have_text(name)
        expect(page.locator("#decision")).to_have_text(name)
    expect(page.locator("#latency")).to_contain_text("ms")

    page.click("#pause")
    expect(page.locator("#decision")).to_have_text("paused")
    paused = wait_until(lambda: [decision for decision in decisions if decision.status == "paused"])
    assert {(decision.label, decision.control) for decision in paused} == {(None, 0)}
    page.get_by_role("button", name="Resume").click()
    status = page.locator("#status")
    page.get_by_role("button", name="C3", exact=True).click()
    expect(status).to_have_text("Decoding without C3 (detached).")

    faults.delay = 5
    expect(status).to_have_text("The signal is arriving late")
    faults.delay = 0
    for text, transform in {
        "flat": lambda samples, times: (0 * samples, times),
        "artifact": lambda samples, times: (samples * (1 + 40 * (times % 2 < 0.3)), times),
        "lost": lambda samples, times: (samples, times + times // 2),
        "Hz": lambda samples, times: (samples, times * 2),
    }.items():
        faults.transform = transform
        expect(status).to_contain_text(text, ignore_case=True)
        expect(page.locator("#decision")).to_have_text("no decision")


def test_the_record_page_runs_pauses_and_finishes(page, start_command, tmp_path):
    protocol = Protocol(classes=(MARKUP, "feet"), trials=500, pause_seconds=0.5, rest=False)
    future, url = start_command(record, tmp_path / "me.fif", SOURCE, protocol, page=NO_BROWSER)
    page.goto(url)
    page.click("#start")
    expect(page.locator("#cue")).to_have_text(MARKUP)
    box, size = page.locator("#cue").bounding_box(), page.viewport_size
    center = (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    assert center == pytest.approx((size["width"] / 2, size["height"] / 2), abs=1)
    expect(page.locator("#progress")).not_to_contain_text(re.compile(" [012] of"))
    page.keyboard.press("Space")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#stage")).to_be_visible()
    page.evaluate(
        "Object.defineProperty(document, 'hidden', {value: true});"
        "document.dispatchEvent(new Event('visibilitychange'))"
    )
    page.click("#finish")

    summary = future.result(timeout=120)
    assert len(read(summary.path).event_names) == sum(summary.counts.values()) >= 3
    expect(page.locator("#outcome-title")).to_have_text("Stopped early")
    expect(page.locator("#outcome-details")).to_contain_text(f"feet × {summary.counts['feet']}")
    expect(page.locator("code")).to_contain_text(f"amanet train {summary.path}")


def test_the_practice_page_gives_centered_feedback_and_the_score(page, start_command, tmp_path):
    future, url = start_command(practice, tmp_path / "me", SOURCE, trials=500, seed=0, page=BROWSER)
    page.goto(url)
    page.click("#continue")
    page.click("#start")
    # The cursor of each class must approach the target without leaving the center.
    for name in ("left hand", "right hand"):
        offset = page.wait_for_function(
            """(name) => {
              const { x, width } = cursor.getBoundingClientRect();
              const isMoving = cue.textContent === name && parseFloat(cursor.style.r) < 64;
              return isMoving && [x + width / 2 - innerWidth / 2];
            }""",
            arg=name,
        )
        assert offset.json_value() == pytest.approx([0], abs=1)
    page.click("#pause")
    page.click("#finish")

    summary = future.result(timeout=120)
    (score,) = summary.sessions
    expect(page.locator("#outcome-title")).to_contain_text(
        re.compile(f"^{score.n_hits} hits? in {score.n_trials} ")
    )
    expect(page.locator("#outcome-details")).to_contain_text("chance")
    expect(page.locator("#outcome-details")).to_contain_text(str(summary.recording))
    expect(page.locator("#outcome-commands")).to_contain_text(f"amanet live {summary.decoder} --simulate")
    expect(page.locator("#chart circle.learned")).to_have_count(1)


def test_a_page_reports_an_error_or_a_lost_connection_and_follows_another_command(page):
    with pytest.raises(AmanetError), PageServer("live", 0) as server:
        page.goto(server.url)
        page.wait_for_function("document.body.dataset.phase === 'connecting'")
        raise AmanetError(f"{MARKUP} Set `units='uV'`.")
    expect(page.locator("#outcome")).to_contain_text(
        f"Stopped by an error {MARKUP} Set --units uV.", use_inner_text=True
    )

    with PageServer("record", urlsplit(server.url).port) as server:
        server.publish_state({"phase": "saving", "recovery": {"Recover": "amanet record --recover"}})
        expect(page).to_have_title("amanet record")
        expect(page.locator("#busy")).to_have_text("Saving…")
    expect(page.locator("#outcome-title")).to_have_text("Connection lost")
    expect(page.locator("code")).to_have_text("amanet record --recover")
