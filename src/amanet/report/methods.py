"""An evaluation in words: the methods paragraph, and the sentences that the terminal shows too."""

from typing import Any

from amanet.evaluation.controls import CONTROL_NAMES
from amanet.utils.formatting import format_count, format_list

CITATION = (
    "Wang, Wang, Chang, Wu and Hu (2026). AMANet: a data-augmented multi-scale temporal attention "
    "convolutional network for motor imagery classification. Frontiers in Neurorobotics 19. "
    "doi:10.3389/fnbot.2025.1704111"
)
COMMAND_PURPOSES = {
    "train": "To train on these files:",
    "evaluate": "To evaluate with less exposure to artifacts:",
    "inspect": "To look at the signal:",
}
type Results = dict[str, Any]  # an earlier release's lack the fields that are read with get()


def format_methods(results: Results) -> str:
    return " ".join([*_describe_data(results), *_describe_decoder(results), *_describe_statistics(results)])


def describe_pretraining(results: Results) -> str:
    """Return whether the pretrained model was used, and why not; nothing for an earlier release's results."""
    if not (pretrained := results.get("pretrained")):
        return ""
    if pretrained["reason"] is None:
        return "The pretrained model was used."
    counts = f"used for {pretrained['n_used']} of {len(results['subjects'])} subjects"
    return f"The pretrained model was {counts if pretrained['used'] else 'not used'}. {pretrained['reason']}"


def describe_command(command: str) -> str:
    """Return the words that introduce the next command."""
    return COMMAND_PURPOSES[command.split()[1]]


def _describe_data(results: Results) -> list[str]:
    subjects, settings = results["subjects"], results["settings"]
    recipe = settings["recipe"]
    counts = sorted({len(subject["data"]["channels"]) for subject in subjects})
    channels = (
        format_count(counts[0], "channel") if len(counts) == 1 else f"{counts[0]} to {counts[-1]} channels"
    )
    windows = dict.fromkeys("{:g} to {:g} s".format(*subject["data"]["window"]) for subject in subjects)
    rates = sorted({subject["data"]["sfreq"] for subject in subjects})
    resampling = f"resampled from {' or '.join(f'{rate:g}' for rate in rates)} Hz to"
    low, high = recipe["band"]
    sentences = [
        f"{'Simulated EEG' if results['simulated'] else 'EEG'} of {format_count(len(subjects), 'subject')} "
        f"({channels}; classes {format_list(results['classes'], 32)}) was "
        f"{'analyzed at its recorded' if rates == [recipe['sfreq']] else resampling} {recipe['sfreq']:g} Hz, "
        f"causally filtered to {low:g}–{high:g} Hz, and epoched from {' or '.join(windows)} after each cue."
    ]
    if changes := settings.get("changed", {}).get("data"):
        sentences.append(f"The data options were: {_format_settings(changes)}.")
    if settings["shuffle_labels"]:
        sentences.append("The labels were shuffled as a control.")
    if recipe["align"]:
        sentences.append(
            "Each session was whitened by a covariance that was updated causally, without labels."
        )
    return sentences


def _describe_decoder(results: Results) -> list[str]:
    settings = results["settings"]
    recipe, base = settings["recipe"], ""
    if settings["base"] or settings["protocol"]["transfer"]:
        base = (
            f", starting from a model trained on {'other data' if settings['base'] else 'the other subjects'}"
        )
    sentences = [
        f"The decoder was the model “{recipe['model']}” with the recipe “{recipe['name']}” of amanet "
        f"{results['versions']['amanet']} (seed {settings['seed']}){base}."
    ]
    tuned = dict.fromkeys(name for candidate in settings.get("candidates", ()) for name in candidate)
    changes = settings.get("changed", {}).get("recipe", {})
    if changes := {name: value for name, value in changes.items() if name not in tuned}:
        sentences.append(f"These settings differed from that recipe: {_format_settings(changes)}.")
    if tuned:
        names = ", ".join(tuned)
        sentences.append(f"Hyperparameters ({names}) were selected by cross-validation in each training set.")
    return [*sentences, *filter(None, [describe_pretraining(results)])]


def _describe_statistics(results: Results) -> list[str]:
    subjects = results["subjects"]
    splits = dict.fromkeys(subject["split"]["description"] for subject in subjects)
    test = "permuting the labels of the held-out predictions"
    if results["chance"]["method"] == "refitted":
        test = f"refitting on {results['settings']['permutations']} permutations of the labels"
    elif any(len(subject["folds"]) > 1 for subject in subjects):
        test += ", with the null variance doubled for cross-validation"
    sentences = [
        f"Each subject was tested by {' or '.join(splits)}; {format_count(results['n_trials'], 'trial')} "
        "were scored in total. Trials that shared samples or a cue stayed on one side of each split.",
        f"Accuracy was tested against chance (one-sided, 5% level) by {test}; whole cues or blocks were "
        "permuted within runs. Confidence intervals are Wilson intervals over independent trials"
        + (" and Student's t intervals over subjects." if len(subjects) > 1 else "."),
    ]
    if len(results.get("pairs", ())) > 1:
        sentences.append("Each pair of classes was also tested on its own trials.")
    if names := [CONTROL_NAMES[key] for key, control in results["controls"].items() if control["ran"]]:
        sentences.append(f"Ridge classifiers on held-out trials served as controls ({format_list(names)}).")
    return sentences


def _format_settings(settings: dict[str, Any]) -> str:
    return "; ".join(f"{name} = {value}" for name, value in settings.items())
