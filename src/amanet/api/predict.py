"""`amanet.predict`: per-trial predictions for recordings or trials."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from amanet.data.notes import merge_file_notes
from amanet.data.selection import Selection
from amanet.data.subjects import Sources, open_subjects
from amanet.data.trials import Trials, convert_to_text
from amanet.decoding.decoder import Decoder, resolve_decoder
from amanet.decoding.loading import predict_subject, specialize_for_subject
from amanet.utils.messages import MessageCallback, forward_messages
from amanet.utils.validation import Probability, replace_options, validate_arguments

logger = logging.getLogger(__name__)


@validate_arguments
def predict(
    decoder: Any,
    sources: Sources = (),
    *,
    selection: Selection | None = None,
    adapt: bool = True,
    threshold: Probability | None = None,
    classes: str | Sequence[Any] | None = None,
    note: MessageCallback | None = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """Return one row per trial, with the columns that `amanet predict` prints.

    Parameters
    ----------
    decoder : path-like, Decoder or fitted AMANetClassifier
        "pretrained" is specialized to each subject's channels and classes.
    sources : path-like, Recording, Trials, mne.io.Raw, mne.Epochs, or an iterable of these
    selection : Selection, optional
        The data options. `events` and `window` default to the decoder's.
    adapt : bool
        Update the alignment from trial to trial within each session.
    threshold : float, optional
        The probability below which "decision" is None. Default: the decoder's.
    classes : str or sequence, optional
        A subset of the decoder's classes, in any usual spelling. The pretrained model's default is the
        classes of the data, or else left_hand and right_hand.
    note : callable, optional
        Called with each log message.
    **options
        Changes to the fields of `selection`, such as `events` and `window`.
    """
    selection = replace_options(selection or Selection(), options)
    decoder = resolve_decoder(decoder)
    decoder = decoder if classes is None else decoder.select_classes(classes)
    rows: list[dict[str, Any]] = []
    notes, n_seen = [], 0
    with forward_messages(note):
        for subject in open_subjects(sources, selection, labelled=False, decoder=decoder):
            data = subject.load()
            specialized = specialize_for_subject(decoder, data).with_threshold(threshold)
            trials, probabilities = predict_subject(specialized, data, adapt=adapt)
            rows += _generate_rows(specialized, trials, probabilities)
            notes += data.notes + ["This signal is simulated."] * trials.simulated
            n_seen += decoder.find_copies(trials).mask.sum()
        if decoder.simulated:
            notes.append("The model was trained on simulated data.")
        if n_seen:
            notes.append(
                f"The model was trained on {n_seen:,} of these trials, so they do not measure accuracy."
            )
        for message in merge_file_notes(notes):
            logger.info(message)
    # The pretrained model's classes can differ between subjects.
    empty_row = dict.fromkeys(column for row in rows for column in row)
    return [empty_row | row for row in rows]


def _generate_rows(decoder: Decoder, trials: Trials, probabilities: np.ndarray) -> Iterator[dict[str, Any]]:
    classes, class_names = decoder.classes.tolist(), convert_to_text(decoder.classes)
    for index, row in enumerate(probabilities):
        predicted = classes[row.argmax()]
        yield {
            **{name: getattr(trials, name)[index].item() for name in ("subject", "session", "source")},
            "trial": trials.position[index].item(),
            "onset": None if np.isnan(trials.onset[index]) else trials.onset[index].item(),
            "label": trials.y[index].item(),
            "predicted": predicted,
            "decision": predicted if row.max() >= decoder.threshold else None,
            **{f"p_{name}": value for name, value in zip(class_names, row.tolist(), strict=True)},
        }
