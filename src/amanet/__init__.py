"""Motor-imagery EEG to a working brain-computer interface. Names load lazily, from `__init__.pyi`."""

import lazy_loader

_get_export, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version("amanet")
    if name == "AMANet":
        from amanet.utils.optional import import_extra

        import_extra("torch", "torch")
    return _get_export(name)
