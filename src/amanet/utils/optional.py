"""Imports of optional dependencies."""

from importlib import import_module
from types import ModuleType

from amanet.exceptions import AmanetError


def import_extra(module: str, extra: str) -> ModuleType:
    """Import `module`, which the optional `extra` provides, or raise an error with the install command."""
    try:
        return import_module(module)
    except Exception as error:  # a library that is incompatible with its dependencies can raise anything
        library = module.partition(".")[0]
        cause = " ".join(str(error).split())
        if isinstance(error, ModuleNotFoundError) and error.name in (library, "torch"):
            problem = f"This requires the '{extra}' extra ({cause})."
        else:
            problem = (
                f"The library {library} is installed but fails to load ({type(error).__name__}: {cause})."
            )
        raise AmanetError(f'{problem} In the amanet clone, run: pip install ".[{extra}]"') from error
