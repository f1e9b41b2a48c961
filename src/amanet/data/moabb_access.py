"""Settings and error translation for calls into MOABB."""

import os
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

from amanet.utils.optional import import_extra

PROVIDER_VARIABLE = "MOABB_DOWNLOAD_PROVIDER"
FILE_READER_MODULES = ("scipy.io", "mne.io", "zipfile", "pymatreader", "h5py")


@contextmanager
def configure_moabb() -> Iterator[None]:
    """Silence MNE, verify TLS certificates, and disable MOABB's mirror unless the user selected it."""
    import mne

    # MOABB passes verify=False to its downloader and has no setting to change that.
    downloader = import_extra("pooch", "datasets").HTTPDownloader
    download = downloader.__call__

    def download_verified(self: Any, *args: Any, **kwargs: Any) -> Any:
        self.kwargs.pop("verify", None)
        return download(self, *args, **kwargs)

    downloader.__call__ = download_verified
    # MOABB queries the mirror even for cached files, which takes 40 s per subject when offline.
    if not (provider := mne.get_config(PROVIDER_VARIABLE)):
        os.environ[PROVIDER_VARIABLE] = "upstream"
    try:
        with warnings.catch_warnings(action="ignore"), mne.use_log_level("error"):
            yield
    finally:
        downloader.__call__ = download
        if not provider:
            del os.environ[PROVIDER_VARIABLE]


def fetch_paths(dataset: Any, subject: int) -> list[str]:
    """Return the paths of a subject's files. Unlike dataset.data_path alone, this uses a selected mirror."""
    from moabb import get_download_provider
    from moabb.datasets import download

    store = None
    if get_download_provider() != "upstream":
        dataset.download([subject])
        store = download.nemar_store(dataset.code, dataset.nemar_id) / "sourcedata"
    with download.active_sourcedata_store(store):
        return dataset.data_path(subject)


def describe_failure(error: Exception, dataset: Any, urls: Sequence[str]) -> str:
    """Return the cause of an error from MOABB and its remedy. `urls` lists the subject's files, if known."""
    from moabb import get_download_provider

    frames = {
        f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}": frame.f_locals
        for frame, _ in traceback.walk_tb(error.__traceback__)
    }
    # The arguments of the failed call are the only record of where each loader expects its file.
    if call := frames.get("pooch.core.retrieve"):
        targets = {call["url"]: Path(call["path"], call["fname"])}
        if data_dl := frames.get("moabb.datasets.download.data_dl"):
            paths = {url: Path(data_dl["root"], urlparse(url).path[1:]) for url in urls}
            targets |= {url: path for url, path in paths.items() if not path.is_file()}
        # Only data_dl reads from the mirror.
        has_mirror = data_dl and dataset.nemar_id and get_download_provider() == "upstream"
        remedy = f"Try MOABB's mirror with {PROVIDER_VARIABLE}=auto, or save" if has_mirror else "Save"
        files = "; ".join(f"{url} as {path}" for url, path in targets.items())
        return f"the download failed ({type(error).__name__}). {remedy} {files}"
    if url := getattr(getattr(error, "request", None), "url", None):
        return (
            f"MOABB could not query {urlparse(url).hostname} for the dataset's files "
            f"({type(error).__name__}). Retry with network access to that host."
        )
    if not getattr(dataset, "accept", True) and "accept" in str(error):
        return (
            "its download requires accepting the license that MOABB's documentation of the dataset names. "
            "Set `accept_terms=True` to accept it."
        )
    cause = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
    if isinstance(error, OSError) or any(name.startswith(FILE_READER_MODULES) for name in frames):
        return f"a file is unreadable ({cause}). Check the dataset's files in ~/mne_data or MNE_DATA."
    return (
        f"MOABB {version('moabb')} failed with MNE {version('mne')} ({cause}). "
        "Reinstall the 'datasets' extra to get compatible versions."
    )
