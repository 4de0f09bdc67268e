# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""How tests that run at the same time share the machine."""

import contextlib
import fcntl
import hashlib
import os
import shutil
from pathlib import Path
from typing import Callable, Iterator, Union

from .host import ROOT, hugepage_folders, prefix_stem
from .process import run

# A lock on this folder is the same for every run on the machine, and any user can take it.
HUGEPAGE_LOCK = Path("/sys/kernel/mm/hugepages")

_attempted: set[Path] = set()


@contextlib.contextmanager
def _locked(path: Union[str, Path], how: int) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


def processors(exclusive: bool) -> contextlib.AbstractContextManager[None]:
    """Wait for a turn among the workers and the linters of this run."""
    if "EFA_TEST_CPU_LOCK" not in os.environ:
        return contextlib.nullcontext()
    return _locked(os.environ["EFA_TEST_CPU_LOCK"], fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)


@contextlib.contextmanager
def hugepages() -> Iterator[None]:
    """Wait until no other test uses hugepages, and leave none taken."""
    with _locked(HUGEPAGE_LOCK, fcntl.LOCK_EX) if HUGEPAGE_LOCK.exists() else \
            contextlib.nullcontext():
        try:
            yield
        finally:
            # A process that was killed leaves its files, and they hold the pages.
            for folder in hugepage_folders():
                for file in folder.glob(f"{prefix_stem()}*map_*"):
                    file.unlink(missing_ok=True)


def cache_folder(kind: str, inputs: object) -> Path:
    """A place in the project's cache for what is built from `inputs` and the system's libraries."""
    cache, *versions = run(["bash", "-ec", '. devtools/lib/common.sh; realpath -m "$CACHE"; '
                            "pkg-config --modversion libdpdk libibverbs"],
                           cwd=ROOT).stdout.splitlines()
    return Path(cache, kind, hashlib.sha256(repr([inputs, versions]).encode()).hexdigest()[:12])


def made_once(folder: Path, make: Callable[[], None]) -> None:
    """Call make() to fill a folder, unless some run on this machine has done so."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            assert folder not in _attempted, f"{folder} did not build; see the first failure"
            _attempted.add(folder)
            shutil.rmtree(folder, ignore_errors=True)
            make()
            (folder / "complete").touch()
