"""Argument validation with pydantic, reported as one-line errors."""

import dataclasses
import inspect
import os
import reprlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial, wraps
from typing import Annotated, Any, dataclass_transform

import pydantic

from amanet.exceptions import AmanetError

Seed = Annotated[int, pydantic.Field(ge=0, lt=2**32)]
Probability = Annotated[float, pydantic.Field(ge=0, le=1)]
FilePath = str | os.PathLike[str]

_CONFIG = pydantic.ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True, extra="forbid")


def validate_arguments[**P, Result](function: Callable[P, Result]) -> Callable[P, Result]:
    """Validate and convert the arguments of a public function according to their annotations."""
    validated = pydantic.validate_call(function, config=_CONFIG)  # type: ignore[call-overload]
    return _wrap_validator(validated, inspect.signature(function), function.__name__)


@dataclass_transform(frozen_default=True)
def options_class(cls: Any = None, *, kw_only: bool = False) -> Any:
    """Make `cls` a frozen dataclass whose fields are validated according to their annotations."""
    if cls is None:
        return partial(options_class, kw_only=kw_only)
    cls = pydantic.dataclasses.dataclass(cls, frozen=True, kw_only=kw_only, config=_CONFIG)
    signature = inspect.signature(cls)
    self_parameter = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY, annotation=Any)
    parameters = [self_parameter, *signature.parameters.values()]
    cls.__init__ = _wrap_validator(cls.__init__, signature.replace(parameters=parameters), cls.__name__)
    return cls


def validate_value(name: str, value: Any, annotation: Any) -> Any:
    """Return `value` converted to `annotation`. An error refers to it as the parameter `name`."""
    with _convert_errors(name):
        return pydantic.TypeAdapter(tuple[annotation], config=_CONFIG).validate_python([_to_builtin(value)])[
            0
        ]


def replace_options[Options](options: Options, changes: Mapping[str, Any]) -> Options:
    """Return a copy of the dataclass `options` with `changes` applied."""
    names = [field.name for field in dataclasses.fields(options)]  # type: ignore[arg-type]
    if unknown := changes.keys() - names:
        raise AmanetError(f"There is no option {min(unknown)!r}. Choose from: {', '.join(names)}.")
    return dataclasses.replace(options, **changes)  # type: ignore[type-var]


def convert_validation_error(error: pydantic.ValidationError, name: str = "") -> AmanetError:
    """Return the first failure in `error` as one line that names the parameter and its value."""
    details = error.errors()[0]
    if isinstance(cause := details.get("ctx", {}).get("error"), AmanetError):
        return cause
    value = " ".join(reprlib.repr(details["input"]).split())
    return AmanetError(f"`{name or details['loc'][0]}` cannot be {value}. {details['msg']}.")


def _to_builtin(value: Any) -> Any:
    """Convert NumPy and pandas values, which pydantic does not accept as sequences."""
    return value.tolist() if hasattr(value, "tolist") else value


def _wrap_validator(validated: Any, signature: inspect.Signature, title: str) -> Any:
    @wraps(validated)
    def call_validated(*args: Any, **kwargs: Any) -> Any:
        arguments: dict[str, Any] = {}
        for name, value in signature.bind(*args, **kwargs).arguments.items():
            parameter = signature.parameters[name]
            if parameter.kind is parameter.VAR_KEYWORD:
                arguments |= value
            else:
                arguments[name] = value if parameter.annotation is Any else _to_builtin(value)
        instance = [arguments.pop("self")] if "self" in arguments else []
        with _convert_errors(title=title):
            return validated(*instance, **arguments)

    return call_validated


@contextmanager
def _convert_errors(name: str = "", title: str = "") -> Iterator[None]:
    try:
        yield
    except pydantic.ValidationError as error:
        if not error.title.endswith(title):  # raised by other code that the function called
            raise
        raise convert_validation_error(error, name) from None
