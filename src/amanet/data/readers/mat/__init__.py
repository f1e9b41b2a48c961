"""MATLAB .mat files. Each layout is detected from its variables."""

from pathlib import Path

from amanet.data.readers.array_data import convert_arrays
from amanet.data.readers.eeglab import convert_eeglab, is_eeglab
from amanet.data.readers.label_files import find_label_file, read_label_file
from amanet.data.readers.mat.bbci import convert_bbci, is_bbci
from amanet.data.readers.mat.biosig import convert_biosig, is_biosig
from amanet.data.readers.mat.bnci import convert_bnci, is_bnci
from amanet.data.readers.mat.fieldtrip import convert_fieldtrip, is_fieldtrip
from amanet.data.readers.mat.openvibe import convert_openvibe, is_openvibe
from amanet.data.readers.matlab import load_matlab_file
from amanet.data.readers.variables import Variables
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.data.trials import Trials

# Detector → converter. Both take the file's top level, or one of its variables.
LAYOUTS = {
    is_bbci: convert_bbci,
    is_biosig: convert_biosig,
    is_openvibe: convert_openvibe,
    is_bnci: convert_bnci,
    is_fieldtrip: convert_fieldtrip,
    is_eeglab: lambda content, path, variables: convert_eeglab(content, path, variables.selection),
}


def read_mat(path: Path, selection: Selection) -> Recording | Trials:
    variables = Variables(load_matlab_file(path), path.name, selection)
    contents = {"": variables.root, **variables.root}
    if name := variables.requested.get("signal"):
        contents = {name: variables.get(name)}
    matches = [
        (name, convert)
        for name, content in contents.items()
        for is_layout, convert in LAYOUTS.items()
        if is_layout(content)
    ]
    if not matches:
        label_path = find_label_file(path, [path.name], selection) if selection.labels else None
        return convert_arrays(variables, path, label_path and read_label_file(label_path, selection.encoding))
    name, convert = matches[0]
    if name and len(matches) > 1:
        raise variables.build_error(
            f"holds {len(matches)} datasets. Select one, as in `variables='signal={name}'`."
        )
    return convert(contents[name], path, variables)
