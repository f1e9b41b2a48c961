"""Assignment of input files to subjects, without loading any signal."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from amanet.data.path_parsing import apply_name_pattern, find_subject_conflict, infer_fields
from amanet.data.readers import discovery, dispatch
from amanet.data.readers.standardization import standardize_data
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.data.trials import Trials, convert_to_text
from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_list

DEFAULT_ID = "1"


@dataclass(eq=False)
class InputFile:
    """A file, or an object in memory, and its assignment to subjects."""

    content: Path | Recording | Trials
    paths: list[Path]  # several for concatenated MNE objects; only names for Recording and Trials
    name_parts: tuple[str, ...]
    is_test: bool
    code: str | None = None  # the subject code in the header
    name: str = ""
    subjects: list[str] = field(default_factory=list)
    criterion: str = ""  # what determined `subjects`
    fields: dict[str, Any] = field(default_factory=dict)  # these replace the file's values
    inferred_fields: dict[str, Any] = field(default_factory=dict)  # these replace only default values

    def read_subject(self, subject: str, selection: Selection) -> dict[str, Recording | Trials]:
        """Return name → the part of the file that belongs to `subject`."""
        if isinstance(self.content, Path):
            data = dispatch.read(self.content, selection)
        else:
            data = standardize_data(self.content, selection, self.name)
        fields = {key: value for key, value in self.inferred_fields.items() if _is_default(data, key)}
        data = replace(data, **fields | self.fields)
        if isinstance(data, Trials):
            is_selected = convert_to_text(data.subject) == subject
            data = data if is_selected.all() else data[is_selected]
            if not isinstance(self.content, Trials) or (self.paths and self.paths[0].is_absolute()):
                data = replace(data, source=np.array(self.name))
        return {self.name: data}


def group_files(train: Sequence[Any], test: Sequence[Any], selection: Selection) -> list[InputFile]:
    """Expand the sources to files, and assign each by pattern, metadata, path or header, in that order."""
    files = [*_list_files(train, selection, is_test=False), *_list_files(test, selection, is_test=True)]
    _check_paths(files, selection)
    _assign_names(files)
    masked_paths = {file: _apply_metadata(file, selection) for file in files}
    # Ancestors above the common directory, such as a home directory, do not identify a subject.
    parents = [path.parent.parts for paths in masked_paths.values() for path in paths if path.is_absolute()]
    n_common = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*parents, strict=False))))
    parts = {
        file: [path.parts[max(0, n_common - 1) * path.is_absolute() :] or ("",) for path in paths]
        for file, paths in masked_paths.items()
    }
    pending = [file for file in files if not file.subjects]
    uncertain = [file for file in pending if not _apply_path(file, parts[file])]
    if len(files) > 1 and not all(file.subjects for file in pending):
        _apply_codes(pending, selection)
    _assign_remaining(pending, [name for file in files if file not in pending for name in file.subjects])
    for file in files:
        if file.criterion == "metadata":
            continue
        file.fields["subject"] = file.subjects[0]
        if not file.inferred_fields:
            file.inferred_fields = _select_common([infer_fields(path)[0] for path in parts[file]])
    for subject in dict.fromkeys(file.subjects[0] for file in uncertain):
        group = [file for file in uncertain if file.subjects == [subject] and parts[file] and not file.code]
        # If the file name identified the subject, only directories can conflict: ada/S01 and bo/S01.
        paths = [(*parts[file][0][:-1], "") if file.criterion else parts[file][0] for file in group]
        if conflict := find_subject_conflict(paths):
            raise _build_conflict_error(group[conflict[0]].paths[0], group[conflict[1]].paths[0], conflict[2])
    return files


def _list_files(sources: Sequence[Any], selection: Selection, *, is_test: bool) -> Iterator[InputFile]:
    for source in sources:
        if isinstance(source, str | os.PathLike):
            for path in discovery.find_recordings(Path(source), selection):
                absolute_path = Path(os.path.abspath(path))  # noqa: PTH100 (resolves "..", but not links)
                yield InputFile(path, [absolute_path], absolute_path.parts, is_test)
            continue
        paths, code = discovery.get_source_paths(source), discovery.get_subject_code(source)
        data = dispatch.convert_source(source, selection)
        name_parts: tuple[str, ...] = (
            "+".join(path.name for path in paths) or dispatch.get_source_name(data),
        )
        if data is source:
            names = [data.name] if isinstance(data, Recording) else np.unique(data.source).tolist()
            yield InputFile(data, [Path(str(name)) for name in names if name], name_parts, is_test)
        else:
            name_parts = paths[0].absolute().parts if len(paths) == 1 else name_parts
            yield InputFile(data, [path.absolute() for path in paths], name_parts, is_test, code)


def _check_paths(files: Sequence[InputFile], selection: Selection) -> None:
    keys = [(file.content.resolve(), file.is_test) for file in files if isinstance(file.content, Path)]
    for (path, _), count in Counter(keys).items():
        if count > 1:
            raise AmanetError(f"{path} is given twice. Pass each file once.")
    if len(keys) > 1 and selection.event_file and "{name}" not in str(selection.event_file):
        raise AmanetError("One event file cannot label several files. Set `event_file='{name}_events.csv'`.")


def _assign_names(files: Sequence[InputFile]) -> None:
    """Name each file by the fewest trailing path components that distinguish it."""
    paths = [file.name_parts for file in files]
    for depth in range(1, max(map(len, paths)) + 1):
        names = ["/".join(parts[-depth:]) for parts in paths]
        if len(set(names)) == len(set(paths)):
            break
    counts = Counter(names)
    for number, (file, name) in enumerate(zip(files, names, strict=True), 1):
        file.name = name if counts[name] == 1 else f"{name} #{number}"


def _apply_metadata(file: InputFile, selection: Selection) -> list[PurePath]:
    """Apply `name_pattern` and the stored subjects. Return the paths without the pattern's fields."""
    if selection.name_pattern and not file.paths:
        raise AmanetError(
            f"`name_pattern` requires file names, and the {file.name} object has none. "
            "Pass its file, or set the subject of a Recording or Trials."
        )
    matches = [apply_name_pattern(path, selection.name_pattern) for path in file.paths]
    file.fields = _select_common([fields for fields, _ in matches])
    if "subject" in file.fields:
        file.subjects, file.criterion = [file.fields["subject"]], "`name_pattern`"
    elif isinstance(file.content, Path):
        file.subjects = discovery.read_subject_names(file.content, selection)
    elif not _is_default(file.content, "subject"):
        file.subjects = list(dict.fromkeys(convert_to_text(np.ravel(file.content.subject)).tolist()))
    file.criterion = file.criterion or ("metadata" if file.subjects else "")
    return [path for _, path in matches]


def _apply_path(file: InputFile, paths: Sequence[Sequence[str]]) -> bool:
    """Assign the subject that a naming convention specifies. Return whether it is explicit."""
    matches = [infer_fields(parts) for parts in paths]
    if subject := _select_common([fields for fields, _ in matches]).get("subject"):
        file.subjects, file.criterion = [subject], "path"
    return any(is_explicit for _, is_explicit in matches)


def _apply_codes(files: Sequence[InputFile], selection: Selection) -> None:
    """Assign the remaining files by their headers' subject codes, if those differ."""
    for file in files:
        if isinstance(file.content, Path):
            file.code = discovery.read_subject_code(file.content, selection)
    if len({file.code for file in files if file.code}) > 1:
        names = {file.code: file.subjects for file in files if file.subjects}
        for file in files:
            if file.code and not file.subjects:
                file.subjects, file.criterion = names.get(file.code, [file.code]), "header"


def _assign_remaining(files: Sequence[InputFile], known_names: Sequence[str]) -> None:
    """Unify spellings such as 1 and 01, and assign unidentified files to the only subject."""
    spellings = {name.lstrip("0"): name for name in known_names}
    for file in files:
        file.subjects = [spellings.setdefault(name.lstrip("0"), name) for name in file.subjects]
    names = list(dict.fromkeys(name for file in files for name in file.subjects))
    for file in files:
        if not file.subjects and len(names) > 1:
            raise AmanetError(
                f"The files are of the subjects {format_list(names)}, but {file.name} specifies none. "
                "Rename it like the others, or set `name_pattern`, such as `name_pattern='{subject}_*'`."
            )
        file.subjects = file.subjects or names or [DEFAULT_ID]


def _select_common(field_sets: Sequence[dict[str, str]]) -> dict[str, str]:
    """Return the fields on which all files behind one object agree."""
    if len(subjects := {fields["subject"] for fields in field_sets if "subject" in fields}) > 1:
        raise AmanetError(
            f"One object concatenates files of the subjects {format_list(sorted(subjects))}. "
            "Pass one object per subject."
        )
    items = field_sets[0].items() if field_sets else ()
    return {key: value for key, value in items if all(fields.get(key) == value for fields in field_sets)}


def _is_default(data: Recording | Trials, field_name: str) -> bool:
    values = np.ravel(getattr(data, field_name))
    return values.dtype.kind == "U" and bool(np.all(values == DEFAULT_ID))


def _build_conflict_error(first: Path, second: Path, height: int) -> AmanetError:
    separator = re.match(r"[^\W_]+([ _.-])", first.stem)
    tail = "/*" * height or (f"{separator[1]}*" if separator else "")
    several, single = "{subject}" + tail, "{session}" + tail if height else "{run}"
    names = " and ".join("/".join(path.parts[-height - 1 :]) for path in (first, second))
    return AmanetError(
        f"{names} may be of different subjects. If so, specify where paths name the subject, as in "
        f"`name_pattern={several!r}`. If they are of one subject, set `name_pattern={single!r}`."
    )
