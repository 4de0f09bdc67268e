# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Replays what devtools/fuzz.sh starts from, and all that it has ever found."""

from pathlib import Path

import pytest

from harness import run

CORPUS = Path(__file__).parent / "corpus"


@pytest.mark.parametrize("target", sorted(folder.name for folder in CORPUS.iterdir()))
def test_corpus(target):
    inputs = sorted((CORPUS / target).iterdir())
    assert inputs
    assert run([f"fuzz-{target}", *inputs]).stdout == f"replayed {len(inputs)} inputs\n"
