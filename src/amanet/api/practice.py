"""`amanet.practice`: feedback training with online learning."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt, PositiveFloat

from amanet.data.channels import match_channels
from amanet.data.selection import Selection
from amanet.data.subjects import Sources, open_subjects
from amanet.decoding.class_names import standardize_classes
from amanet.decoding.decoder import Decoder
from amanet.decoding.montage import check_montage
from amanet.decoding.template import LATERAL_CLASSES
from amanet.exceptions import AmanetError
from amanet.live.acquisition import open_acquisition
from amanet.live.electrode_setup import add_renames, run_electrode_setup
from amanet.live.options import Names, Page, Protocol, Source
from amanet.live.practice.profile import Profile, open_profile
from amanet.live.practice.replay import replay_trials, standardize_labels
from amanet.live.practice.scores import SessionScore, summarize_days, summarize_sessions
from amanet.live.practice.session import PracticeSession, describe_progress
from amanet.live.practice.trainer import ProfileTrainer, check_signal_kind
from amanet.live.web.outcome import Outcome, describe_score, format_path_argument, format_source_options
from amanet.live.web.server import PageServer
from amanet.utils.formatting import format_command, format_count, format_list
from amanet.utils.messages import MessageCallback, forward_messages
from amanet.utils.validation import FilePath, validate_arguments

PAUSE_SECONDS = 3.0  # includes the display of the result


@dataclass(frozen=True)
class PracticeSummary:
    """The result of `practice`."""

    profile: Path
    source: Source  # with the channel names of the electrode setup
    decoder: Path | None = None  # the profile's model file; None until a trial has been scored
    recording: Path | None = None
    sessions: Sequence[SessionScore] = ()  # of this call, with n_trials, n_hits and n_pretrained_hits
    days: Sequence[dict[str, Any]] = ()  # the profile's accuracy on each date
    n_unscored: int = 0  # cues with a signal fault
    n_replacements: int = 0  # of the profile's decoder
    complete: bool = False
    simulated: bool = False

    def describe_outcome(self) -> Outcome:
        """Return the text of the last screen."""
        profile, options = format_path_argument(self.profile), format_source_options(self.source)
        commands = {"Practice again": format_command(["amanet", "practice", "--profile", profile, *options])}
        details = [f"Saved the recording {self.recording}."] * bool(self.recording)
        if self.n_unscored:
            details.insert(
                0, f"Signal faults prevented the scoring of {format_count(self.n_unscored, 'cue')}."
            )
        if not self.sessions:
            return Outcome("No trial was scored", details or ["Nothing was saved."], commands)
        total = summarize_sessions(self.sessions)
        n_trials, n_hits = total["n_trials"], sum(session.n_hits for session in self.sessions)
        status = "Updated" if self.n_replacements else "No new decoder tested better. Kept"
        details = [
            describe_score(n_hits, n_trials, total["chance"]),
            f"Without learning, the pretrained model scores {total['pretrained_accuracy']:.0%}.",
            f"{status} {self.decoder}.",
            *details,
            *["The session was stopped early."] * (not self.complete),
            *["The signal was simulated."] * self.simulated,
        ]
        assert self.decoder
        live_command = format_command(["amanet", "live", format_path_argument(self.decoder), *options])
        title = (
            f"{format_count(n_hits, 'hit')} in {format_count(n_trials, 'trial')} ({total['accuracy']:.0%})"
        )
        return Outcome(title, details, commands | {"Use the decoder": live_command})


@validate_arguments
def practice(
    profile: FilePath,
    source: Source = Source(),
    *,
    classes: Names = (),
    trials: Annotated[int, Field(ge=1, le=1000)] = 30,
    start: bool = False,
    duration: PositiveFloat | None = None,
    seed: NonNegativeInt | None = None,
    replay: Sources = (),
    events: Any = None,
    page: Page = Page(),
    notify: MessageCallback | None = None,
) -> PracticeSummary:
    """Run a cursor-to-target task in the browser. The decoder is scored on each trial, then learns from it.

    Parameters
    ----------
    profile
        The directory of one subject's recordings, decoder and scores. It is created if necessary.
    source, page
        The signal source and the web page.
    classes
        A new profile's movements, from left_hand, right_hand, both_hands, feet and rest.
        Default: left_hand and right_hand.
    trials, seed
        The number of cues per class, and the random seed of their order.
    start
        Start the cues without waiting for the page.
    duration
        The time limit in seconds.
    replay, events
        Recordings of one subject to learn from instead of a stream, and their marker-to-class mapping.
    notify
        A callback for status messages.
    """
    protocol = Protocol(classes=classes, trials=trials, rest=False, pause_seconds=PAUSE_SECONDS, seed=seed)
    is_replay = not (isinstance(replay, Sequence) and len(replay) == 0)
    if events and not is_replay:
        raise AmanetError("`events` requires `replay`.")
    if is_replay and (source.stream or not source.is_lsl):
        raise AmanetError("Set only one of `replay`, `stream`, `board` and `simulate`.")
    template = Decoder.load("pretrained")
    if protocol.classes:
        template = template.select_classes(protocol.classes)
    with forward_messages(notify), open_profile(Path(profile)) as opened:
        if opened.state:
            _check_classes(opened, protocol.classes)
            template = template.select_classes(opened.state.classes)
        if is_replay:
            options = {name: getattr(source, name) for name in ("channels", "rename", "units", "sfreq")}
            return _replay_recordings(opened, template, replay, Selection(events=events, **options))
        # A simulated subject does not need the page to see the cues.
        unattended = start or (source.simulate and not page.browser)
        with PageServer("practice", page.port) as server:
            return _run_session(opened, template, server, source, protocol, page, unattended, duration)


def _run_session(
    profile: Profile,
    template: Decoder,
    server: PageServer,
    source: Source,
    protocol: Protocol,
    page: Page,
    unattended: bool,
    duration: float | None,
) -> PracticeSummary:
    state, session, out = profile.state, None, profile.create_recording_path()
    classes = template.requested_classes or LATERAL_CLASSES
    # An existing profile is loaded before the stream opens, so that no backlog builds up.
    pretrained = _specialize_for_profile(template, profile) if state else template
    trainer = ProfileTrainer(profile, pretrained, simulated=state.simulated) if state else None
    check_channels = (
        partial(match_channels, state.ch_names, source="The stream", required_by="the profile")
        if state
        else check_montage
    )
    # The simulated noise must differ from that of earlier sessions, on which the decoder has trained.
    seed = None if protocol.seed is None else protocol.seed + (len(state.sessions) if state else 0)
    with (
        suppress(KeyboardInterrupt),
        open_acquisition(server, source, classes, pretrained, seed) as acquisition,
        ThreadPoolExecutor(1) as executor,
    ):
        stream, stream_names = acquisition.stream, acquisition.stream.ch_names
        check_signal_kind(profile, stream.simulated)
        if state and state.stream_names == stream_names:
            stream.ch_names = state.assigned_names
        if page.browser and not unattended:
            acquisition.announce_page(page)
            run_electrode_setup(acquisition, check_channels)
        check_channels(stream.ch_names)
        source = add_renames(source, stream_names, stream.ch_names)
        if trainer is None:
            pretrained = replace(template.specialize(stream.ch_names), sfreq=stream.sfreq)
            trainer = ProfileTrainer(profile, pretrained, simulated=stream.simulated)
        trainer.state.stream_names, trainer.state.assigned_names = stream_names, stream.ch_names
        protocol = replace(protocol, classes=trainer.classes, cue_seconds=pretrained.window[1])
        out.parent.mkdir(exist_ok=True)
        session = PracticeSession(
            acquisition,
            protocol,
            out,
            trainer,
            executor,
            unattended=unattended,
            publish_markers=source.is_lsl,
        )
        acquisition.announce_page(page)
        session.run_cues(duration)
    summary = PracticeSummary(profile.directory, source)
    if session and trainer:
        summary = replace(
            _summarize_training(profile, trainer, source),
            recording=out if out.exists() else None,
            n_unscored=session.counts.total() - trainer.scores[-1].n_trials,
            complete=session.is_complete,
        )
    server.publish_outcome(summary.describe_outcome(), progress=trainer and describe_progress(trainer))
    return summary


def _replay_recordings(
    profile: Profile, template: Decoder, sources: Sources, selection: Selection
) -> PracticeSummary:
    subjects = open_subjects(sources, selection, text_labels=True)
    if len(subjects) > 1:
        names = format_list(subject.name for subject in subjects)
        raise AmanetError(f"A profile is for one subject, but `replay` has {len(subjects)}: {names}.")
    data = subjects[0].load()
    if profile.state:
        pretrained = _specialize_for_profile(template, profile)
    else:
        pretrained = template.specialize(data.ch_names, standardize_labels(data), span=data.window)
        pretrained = replace(pretrained, sfreq=data.sfreq)
    trainer = ProfileTrainer(profile, pretrained, simulated=data.simulated)
    replay_trials(trainer, pretrained, data)
    return _summarize_training(profile, trainer, Source())


def _specialize_for_profile(template: Decoder, profile: Profile) -> Decoder:
    assert profile.state
    specialized = template.specialize(profile.state.ch_names, span=profile.state.window)
    return replace(specialized, sfreq=profile.state.sfreq)


def _summarize_training(profile: Profile, trainer: ProfileTrainer, source: Source) -> PracticeSummary:
    return PracticeSummary(
        profile.directory,
        source,
        decoder=profile.decoder_path if profile.decoder_path.exists() else None,
        sessions=[score for score in trainer.scores if score.n_trials],
        days=summarize_days(trainer.state.sessions),
        n_replacements=trainer.n_replacements,
        complete=True,
        simulated=trainer.state.simulated,
    )


def _check_classes(profile: Profile, classes: Sequence[str]) -> None:
    assert profile.state
    if classes and set(standardize_classes(classes)) != set(standardize_classes(profile.state.classes)):
        raise AmanetError(
            f"The profile {profile.directory} has the classes {format_list(profile.state.classes)}, not "
            f"{format_list(classes)}. Omit `classes`, or choose another `profile`."
        )
