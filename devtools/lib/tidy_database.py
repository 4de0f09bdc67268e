# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Write a compilation database for clang-tidy with one entry a file, and print the files."""

import json
import re
import sys
from pathlib import Path


def main(build: Path, output: Path) -> None:
    entries: dict[Path, dict[str, str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        # Clang knows no such options.
        entry["command"] = re.sub(r" -mno-avx256-split-\S+", "", entry["command"])
        entries.setdefault(Path(entry["directory"], entry["file"]).resolve(), entry)
    output.mkdir(exist_ok=True)
    (output / "compile_commands.json").write_text(json.dumps(list(entries.values())))
    print(*entries, sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
