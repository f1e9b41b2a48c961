"""`amanet.read_trials`: the trials of files as arrays."""

import logging
from typing import Any

from amanet.data.selection import Selection
from amanet.data.subjects import Sources, open_subjects
from amanet.data.trials import Trials, concatenate_on_shared_channels
from amanet.utils.messages import MessageCallback, forward_messages
from amanet.utils.validation import replace_options, validate_arguments

logger = logging.getLogger(__name__)


@validate_arguments
def read_trials(
    sources: Sources = (),
    selection: Selection | None = None,
    *,
    note: MessageCallback | None = None,
    **options: Any,
) -> Trials:
    """Read and cut the labeled trials that `train` and `evaluate` would use, without filtering them.

    Parameters
    ----------
    sources : path-like, Recording, Trials, mne.io.Raw, mne.Epochs, or an iterable of these
        Omit it to read a public `dataset`.
    selection : Selection, optional
        The data options.
    note : callable, optional
        Called with each log message, such as one on dropped channels or trials.
    **options
        Fields of `Selection`, such as `events`, `window` and `channels`, which override `selection`.

    Returns
    -------
    Trials
        All subjects' trials on their shared channels, in microvolts. The files must have one sampling rate.
    """
    parts = []
    with forward_messages(note):
        for subject in open_subjects(sources, replace_options(selection or Selection(), options)):
            data = subject.load()
            parts.append(data.cut(None))
            for message in data.notes:
                logger.info(message)
        return concatenate_on_shared_channels(parts)
