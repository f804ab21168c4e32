"""Reads the config, and notices when its file or one of its reference files changes."""

import threading
from collections.abc import Iterable
from contextlib import closing
from itertools import chain
from pathlib import Path

import watchfiles

from daews.config.load import load_config
from daews.config.local_files import data_files
from daews.config.schema import Config
from daews.config.sources import local_paths
from daews.errors import InputError

_SETTLE_SECONDS = 1  # a changed file must stand still for this long, as it may be half written
# The kernel reports no change to a file that is missing, on a network volume, or behind a moved link.
# Folders and globs are not watched at all.
_RECHECK_SECONDS = 5

_Versions = dict[Path, tuple[int, ...]]


class ConfigFiles:
    """Remembers which version of each file was read last."""

    def __init__(self, config_path: Path) -> None:
        self.config_path = config_path
        self._read_versions: _Versions = {}
        self._invalid_version: tuple[int, ...] | None = None

    def load(self) -> Config:
        """Loads the config. Each file's version is noted before it is read, so no change is missed."""
        self._read_versions = _versions([self.config_path, *self._read_versions])
        config = load_config(self.config_path)
        paths = [path for model in config.models for path in local_paths(model.reference)]
        references = _versions(paths)
        self._read_versions = references | {self.config_path: self._read_versions[self.config_path]}
        return config

    def has_newer_config(self) -> bool:
        """Whether the config on disk has changed since it was read, and is valid.

        References do not count, since a folder that grows all the time would let no fit finish.
        """
        version = _version(self.config_path)
        if version in (self._read_versions[self.config_path], self._invalid_version):
            return False
        try:
            load_config(self.config_path)
        except InputError:
            self._invalid_version = version
            return False
        return True

    def wait_for_change(self, interrupt: threading.Event) -> bool:
        """Waits a few seconds at most for a change, and then until the files stand still.

        Returns whether they differ from those that were read. Setting `interrupt` ends the wait.
        """
        if _versions(self._read_versions) == self._read_versions:
            self._wait_for_event(interrupt)
        previous = self._read_versions
        while (current := _versions(previous)) != previous:
            previous = current
            if interrupt.wait(_SETTLE_SECONDS):
                break
        return current != self._read_versions

    def _wait_for_event(self, interrupt: threading.Event) -> None:
        """Watches the files and not their folders, where a busy store may lie.

        A watch follows links. When Kubernetes swaps a ConfigMap, it deletes the file that is being watched.
        """
        events = watchfiles.watch(
            *filter(Path.is_file, self._read_versions),
            watch_filter=None,
            stop_event=interrupt,
            rust_timeout=_RECHECK_SECONDS * 1000,
            yield_on_timeout=True,
        )
        try:
            with closing(events):
                next(events, None)
        except (OSError, RuntimeError):  # a file has just gone, or the host has no inotify instance left
            interrupt.wait(_RECHECK_SECONDS)


def _versions(paths: Iterable[Path]) -> _Versions:
    return {path: _version(path) for path in paths}


def _version(path: Path) -> tuple[int, ...]:
    """Identifies the present content of the files that a path leads to. A missing file gives ()."""
    try:
        statuses = [file.stat() for file in data_files(path)]
    except OSError:
        return ()
    versions = ((each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in statuses)
    return tuple(chain.from_iterable(versions))
