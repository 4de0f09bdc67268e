# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""How tests that run at the same time share the machine."""

import contextlib
import fcntl
import os
from pathlib import Path
from typing import Iterator, Union

from .host import hugepage_folders, prefix_stem

# A lock on this folder is the same for every run on the machine, and any user can take it.
HUGEPAGE_LOCK = Path("/sys/kernel/mm/hugepages")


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
