"""`amanet demo --live`: practice, scoring and live control of a simulated subject."""

import logging
import math
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import PositiveFloat

from amanet.api.practice import practice
from amanet.api.record import record
from amanet.api.replay import replay
from amanet.api.run_live import run_live
from amanet.decoding.template import LATERAL_CLASSES
from amanet.live.options import Page, Protocol, Source
from amanet.utils.messages import MessageCallback, forward_messages
from amanet.utils.validation import validate_arguments

logger = logging.getLogger(__name__)

VISIBLE_SPEED = 4.0  # the session takes 40 s, and the cursor is still readable
N_TRIALS_PER_CLASS = 10


@validate_arguments
def run_live_demo(
    *, duration: PositiveFloat | None = None, page: Page = Page(), notify: MessageCallback | None = None
) -> None:
    """Run every step of live control without keeping a file. `duration` limits the last step."""

    def show_page_address(text: str) -> None:
        if notify and page.browser and "http://" in text:
            notify(text)

    unpaced = Source(simulate=True, speed=math.inf)
    with forward_messages(notify):
        with TemporaryDirectory(prefix="amanet-") as directory:
            logger.info("1. amanet practice: a simulated subject follows the cues. No real EEG is involved.")
            source = Source(simulate=True, speed=VISIBLE_SPEED) if page.browser else unpaced
            summary = practice(
                directory,
                source,
                trials=N_TRIALS_PER_CLASS,
                start=True,
                seed=1,
                page=page,
                notify=show_page_address,
            )
            outcome = summary.describe_outcome()
            logger.info(f"{outcome.title}. {outcome.details[0]}")
            if not summary.complete:
                raise KeyboardInterrupt
            logger.info(
                "\n2. amanet record and amanet replay: the practiced decoder's live decisions, on new signal."
            )
            path, protocol = (
                Path(directory, "test.fif"),
                Protocol(classes=LATERAL_CLASSES, trials=N_TRIALS_PER_CLASS, seed=2),
            )
            if not record(
                path, unpaced, protocol, start=True, page=Page(port=0, browser=False), notify=lambda _: None
            ).complete:
                raise KeyboardInterrupt
            result = replay(path, summary.decoder)
            assert result
            logger.info(result.summary())
        logger.info(
            "\n3. amanet live, with the pretrained model: on the page, choose what the simulated subject "
            "imagines, and detach electrodes. Ctrl-C ends it."
        )
        run_live(None, Source(simulate=True), duration=duration, page=page)
