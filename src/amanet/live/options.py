"""The options of `record`, `live` and `replay`. Their docstrings are the command line's help."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from amanet.data.limits import MAX_CLASSES, check_sfreq
from amanet.exceptions import AmanetError
from amanet.utils.validation import Probability, options_class

REST = "rest"
Seconds = Annotated[float, Field(ge=0, le=3600)]
Names = str | tuple[str, ...]


@options_class(kw_only=True)
class Source:
    """The signal source. The default is the only EEG stream on Lab Streaming Layer.

    Parameters
    ----------
    stream
        The name or source ID of a Lab Streaming Layer stream, if there are several.
    wait
        The timeout for finding the stream, in seconds.
    board
        A BrainFlow board in place of a stream, such as cyton, unicorn or synthetic.
    serial_port
        The board's serial port, such as /dev/ttyUSB0 or COM3.
    board_settings
        Further BrainFlow input parameters, such as mac_address=...,serial_number=....
    playback
        A BrainFlow file recorded from `board`, to play instead of the device.
    simulate
        Use a simulated subject that follows the cues.
    speed
        How many times faster than real time the simulation runs.
    channels
        The channels to use, such as C3,Cz,C4. Default: every EEG channel.
    rename
        New names for channels, such as "EEG 1=C3,EEG 2=C4".
    units
        V, mV, uV or nV, for a stream that does not state its unit or states a wrong one.
    sfreq
        The rate in Hz, for a stream that does not state it or states a wrong one.
    """

    stream: str | None = None
    wait: NonNegativeFloat = 10.0
    board: str | None = None
    serial_port: str | None = None
    board_settings: str | None = None
    playback: str | None = None
    simulate: bool = False
    speed: PositiveFloat = 1.0
    channels: Names = ()
    rename: Names = ()
    units: str | None = None
    sfreq: float | None = None

    def __post_init__(self) -> None:
        if (self.stream is not None) + (self.board is not None) + self.simulate > 1:
            raise AmanetError("Set only one of `stream`, `board` and `simulate`.")
        if self.board is None and (self.serial_port or self.board_settings or self.playback):
            raise AmanetError("These options require a board, such as `board='cyton'`.")
        if self.speed != 1 and not self.simulate:
            raise AmanetError(f"`speed={self.speed:g}` requires `simulate=True`.")
        if self.sfreq is not None:
            check_sfreq(self.sfreq, "`sfreq`")

    @property
    def is_lsl(self) -> bool:
        return self.board is None and not self.simulate


@options_class(kw_only=True)
class Policy:
    """The decision policy. By default, it calibrates its own threshold.

    Parameters
    ----------
    max_false_activations
        The number of decisions per minute of rest for which the threshold is calibrated.
    smoothing
        The time constant, in seconds, over which evidence and probabilities are averaged. 0 disables
        smoothing. Default: 1.3 for evidence and 0.3 for probabilities.
    threshold
        A fixed smoothed probability that a decision requires, in place of the calibrated threshold.
    dwell
        The time, in seconds, for which the threshold must be exceeded.
    artefact_limit
        The multiple of a channel's typical amplitude that counts as an artifact. inf disables the check.
    adapt
        Adapt the model's alignment to the signal.
    """

    max_false_activations: Annotated[float, Field(ge=0.01, le=60)] = 2.0
    smoothing: Seconds | None = None
    threshold: Probability | None = None
    dwell: Seconds = 0.3
    artefact_limit: Annotated[float, Field(gt=1)] = 8.0
    adapt: bool = True


@options_class(kw_only=True)
class Page:
    """The local web page.

    Parameters
    ----------
    port
        The page's port on 127.0.0.1. 0 selects any free port.
        Default: the first free one from 8730, so that an open page reconnects after a restart.
    browser
        Open the page in a browser.
    """

    port: Annotated[int, Field(ge=0, le=65535)] | None = None
    browser: bool = True


@options_class(kw_only=True)
class Playback:
    """How a recording is played as a stream.

    Parameters
    ----------
    name
        The stream's name. Its markers go to NAME-markers.
    speed
        How many times faster than real time to play.
    wait
        The time to wait for a consumer before playback starts, in seconds.
    """

    name: str = "amanet-replay"
    speed: Annotated[float, Field(ge=0.01, le=1000)] = 1.0
    wait: NonNegativeFloat = 20.0


@options_class(kw_only=True)
class Protocol:
    """The cue protocol of a calibration recording.

    Parameters
    ----------
    classes
        The movements to imagine, separated by commas. Default: the model's classes, or left,right.
    trials
        The number of cues per class.
    rest
        Add the same number of "rest" cues.
    cue_seconds
        The duration of a cue, in seconds.
    pause_seconds
        The mean pause between cues, in seconds. Pauses vary by up to 25%, so that cues are unpredictable.
    seed
        The random seed of the cue order. Default: a new order each time.
    """

    classes: Names = ()
    trials: Annotated[int, Field(ge=1, le=1000)] = 20
    rest: bool = True
    cue_seconds: Annotated[float, Field(ge=0.5, le=60)] = 4.0
    pause_seconds: Annotated[float, Field(ge=0, le=60)] = 2.5
    seed: NonNegativeInt | None = None

    def __post_init__(self) -> None:
        if isinstance(self.classes, str):
            object.__setattr__(self, "classes", tuple(name.strip() for name in self.classes.split(",")))
        if len(self.classes) >= MAX_CLASSES:
            raise AmanetError(f"`classes` must have fewer than {MAX_CLASSES} names, got {len(self.classes)}.")
        for name in self.classes:
            is_reserved = name.upper().startswith(("BAD", "EDGE"))  # MNE excludes spans with these names
            if is_reserved or not name.isprintable() or name != " ".join(name.split()):
                raise AmanetError(
                    f"{name!r} is an invalid class name. Use text that starts with neither BAD nor EDGE."
                )
        if "" in self.classes or len(set(self.classes)) < len(self.classes):
            raise AmanetError("Each class must be named once, as in `classes='left,right'`.")

    def get_cue_names(self) -> tuple[str, ...]:
        """Return the classes to cue, including rest."""
        names = tuple(self.classes) or ("left", "right")
        names += (REST,) if self.rest and REST not in names else ()
        if len(names) < 2:
            raise AmanetError(
                "A decoder requires two classes. Set `classes='left,right'`, or keep the rest cues."
            )
        return names
