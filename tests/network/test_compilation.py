from numba.core.dispatcher import Dispatcher

from amanet.network.numba_backend.compilation import compile_kernel


def test_kernel_runs_without_cache_directory():
    namespace = {"__name__": __name__}
    exec(
        "def double(value): return 2 * value", namespace
    )  # no source file, so Numba finds no cache directory
    double = compile_kernel(namespace["double"])
    assert isinstance(double, Dispatcher)
    assert double(21) == 42
    assert double.stats.cache_path is None
