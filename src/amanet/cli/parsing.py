"""Cyclopts parsing hints for the library's option classes."""

from dataclasses import fields, is_dataclass, make_dataclass
from typing import Annotated, Any, get_type_hints

from cyclopts import Group, Parameter
from cyclopts.help import DefaultFormatter, HelpPanel
from pydantic import SkipValidation

from amanet.data.selection import Selection
from amanet.decoding.options import StudyOptions, TrainingOptions
from amanet.evaluation.options import SplitOptions
from amanet.live.options import Page, Playback, Policy, Protocol, Source
from amanet.utils.formatting import OPTION_NAMES, show_as_options

DEFAULT_PARAMETER = Parameter(
    name_transform=lambda name: OPTION_NAMES.get(name, name).replace("_", "-"),
    negative=(),
    negative_iterable=(),
    json_list=False,  # marker and file names may start with a bracket or brace
    json_dict=False,
)


def _create_parser_class(options_class: type) -> type:
    """Return a plain dataclass with the same fields, whose constructor returns an `options_class` instance.

    For a pydantic class, cyclopts would keep only the first value of a repeated option with a union type.
    """
    hints = get_type_hints(options_class)
    return make_dataclass(
        options_class.__name__,
        [(field.name, hints[field.name], field.default) for field in fields(options_class)],
        bases=tuple(map(_create_parser_class, filter(is_dataclass, options_class.__bases__))),
        namespace={"__doc__": options_class.__doc__, "__new__": lambda _, **values: options_class(**values)},
        kw_only=True,
    )


def _create_group(
    options_class: type, title: str, sort_key: int | None = None, negatable: bool = False
) -> Any:
    """Return an annotation that makes each field of `options_class` a top-level option under `title`."""
    parameter = Parameter(name="*", group=Group(title, sort_key=sort_key), negative=None if negatable else ())
    return Annotated[_create_parser_class(options_class), SkipValidation, parameter]


SelectionGroup: Any = _create_group(Selection, "Data")
TrainingGroup: Any = _create_group(TrainingOptions, "Model", negatable=True)
StudyGroup: Any = _create_group(StudyOptions, "Model", negatable=True)
SplitGroup: Any = _create_group(SplitOptions, "Training and test sets")
SourceGroup: Any = _create_group(Source, "Signal", 1)
PlaybackGroup: Any = _create_group(Playback, "Playback", 1)
ProtocolGroup: Any = _create_group(Protocol, "Cues", 2, negatable=True)
PolicyGroup: Any = _create_group(Policy, "Decisions", 2, negatable=True)
PageGroup: Any = _create_group(Page, "Page", 3, negatable=True)


class OptionHelpFormatter(DefaultFormatter):
    """Shows the docstrings' parameters as options, and omits the types that only Python can pass."""

    def __call__(self, console: Any, options: Any, panel: HelpPanel) -> None:
        for index, entry in enumerate(panel.entries):
            text = entry.description.primary_renderable
            text.plain = show_as_options(text.plain)
            if entry.metavar and "|" in entry.metavar:
                metavar = "STR..." if "..." in entry.metavar else "STR"
                panel.entries[index] = entry.copy(metavar=metavar, default=None)
        super().__call__(console, options, panel)
