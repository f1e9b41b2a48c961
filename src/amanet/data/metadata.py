"""Metadata common to continuous recordings and trials."""

from dataclasses import dataclass

import numpy as np

from amanet.data.limits import check_sfreq
from amanet.exceptions import AmanetError
from amanet.utils.validation import validate_value


@dataclass(frozen=True, eq=False, kw_only=True)
class SignalMetadata:
    eog: np.ndarray | None = None  # with the same axes as the EEG
    eog_names: tuple[str, ...] = ()
    bads: tuple[str, ...] = ()  # EEG channels that the file marks as bad
    stored_unit: str | None = "uV"  # the unit of the values in the file; None if unspecified
    sfreq_error: str | None = None  # the error message, if the sampling rate is unreliable
    notes: tuple[str, ...] = ()  # assumptions and exclusions, one sentence each
    ordered: bool = True  # False if the trials are not in recording order

    def _validate_signal(self, name: str, axes: tuple[str, ...]) -> None:
        """Validate the fields `name`, `sfreq` and `ch_names`, and convert them to their annotated types."""
        fields = vars(self)
        signal = fields[name] = np.asarray(fields[name])
        if signal.ndim != len(axes) or signal.dtype.kind not in "fiu":
            raise AmanetError(
                f"{name} is {signal.dtype} of shape {signal.shape}. Pass numbers shaped ({', '.join(axes)})."
            )
        if type(fields["sfreq"]) is not float:
            fields["sfreq"] = validate_value("sfreq", fields["sfreq"], float)
        check_sfreq(fields["sfreq"], fields.get("name", "The input"))
        if not isinstance(fields["ch_names"], tuple):
            fields["ch_names"] = validate_value("ch_names", fields["ch_names"], tuple[str, ...])
