# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The rig reports what goes wrong in a guest. Without that, the other tests would prove little."""

import pytest

from harness import run
from virtual_machine import GUEST, in_guest


def test_violation_fails_the_run(tmp_path):
    script = 'verbs-answers-system errors >/dev/null && echo "$1" && echo kept >"$0/file"'
    result = in_guest(["sh", "-c", script, tmp_path, "it's $quoted"], "--share", tmp_path,
                      check=False)
    assert (result.returncode, result.stdout) == (1, "it's $quoted\n")
    assert "an adapter saw a violation" in result.stderr
    assert (tmp_path / "file").read_text() == "kept\n"


def test_kernel_warning_fails_the_run(tmp_path):
    script = 'verbs-answers-system ah && echo lost >"$0/file"'
    result = in_guest(["sh", "-c", script, tmp_path], check=False)
    assert result.returncode == 1
    assert "Failed to create ah" in result.stderr and "logged the warnings" in result.stderr
    assert not (tmp_path / "file").exists()


@pytest.mark.parametrize("arguments, complaint", [
    (["--devices", "17", "--", "true"], "--devices is 1 to 16"),
    (["--profile", "efa9", "--", "true"], 'no profile "efa9"'),
    (["--fault", "gremlins", "--", "true"], 'no fault "gremlins"'),
    (["--seed"], "--seed needs a value"),
    (["--"], "no command"),
])
def test_bad_options_are_named(arguments, complaint):
    result = run([GUEST, *arguments], check=False)
    assert result.returncode == 2 and complaint in result.stderr
