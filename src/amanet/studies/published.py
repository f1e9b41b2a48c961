"""The results that the paper's text reports. They are only displayed, never used in a computation."""

from dataclasses import replace

from amanet.data.selection import Selection

# The row labels under which studies report the paper's unmodified recipe.
_REFERENCE_ROWS = ("mean", "AMANet", "8/16/24", "ECA", "MC4 (F1 8, F2 16)")
# Accuracy in percent, by dataset and row label.
ACCURACIES = {
    "bci-iv-2a": {
        **dict.fromkeys(_REFERENCE_ROWS, 84.06),
        "subject 3": 91.32, "subject 5": 74.65, "subject 6": 76.39, "subject 7": 89.58, "subject 8": 93.40,
        "no augmentation": 75.67, "no multi-scale": 81.56, "no spatio-temporal": 77.39, "no separable": 79.06,
        **dict.fromkeys(("no attention", "AMNet", "none"), 81.13),
        "WMNet": 78.37, "WMANet": 77.45, "CMNet": 76.87,
        "4/8/12": 81.35, "12/18/32": 83.47, "16/32/48": 82.79,
        "no window": 75.85, "stride 25": 81.23,
        "MC2 (F1 16, F2 32)": 82.35, "MC1 (F1 24, F2 48)": 84.26,
    },
    "bci-iv-2b": {
        **dict.fromkeys(_REFERENCE_ROWS, 85.09),
        "subject 1": 87.35, "subject 2": 84.29, "subject 3": 81.07, "subject 4": 90.14, "subject 9": 84.11,
        "eeg-itnet": 82.59, "shnn": 83.49, "no window": 76.14, "stride 25": 83.85,
    },
    "high-gamma": {
        **dict.fromkeys(_REFERENCE_ROWS, 95.48), "fbcsp": 71.04, "eegnet": 89.67, "incep-eegnet": 93.03,
    },
}  # fmt: skip
# AMANet relative to EEGNet, at the shape of BCI Competition IV 2a.
COMPLEXITY_RATIOS = (
    "8.09 times the parameters, 1.22 times the multiply-accumulates and 17.34 times the memory"
)


def get_published_accuracies(selection: Selection) -> dict[str, float]:
    """Return the paper's accuracies as fractions, for the rows whose data matches `selection`."""
    if selection.dataset not in ACCURACIES or replace(selection, dataset=None, subjects=None) != Selection():
        return {}
    all_subjects = {str(number) for number in range(1, 15 if selection.dataset == "high-gamma" else 10)}
    is_complete = set(selection.parse_subjects()) in (set(), all_subjects)
    accuracies = ACCURACIES[selection.dataset].items()
    return {row: percent / 100 for row, percent in accuracies if is_complete or row.startswith("subject ")}
