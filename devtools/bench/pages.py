# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The figures in README.md and doc/performance.rst, which lie between marks."""

import re
from pathlib import Path

from cases import HEADLINE_COSTS, HEADLINE_RATES, RIVALS
from chart import chart
from report import Results, cell

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"
MANUAL = ROOT / "doc/performance.rst"
CHART = MANUAL.with_suffix(".svg")


def replace(page: Path, begin: str, end: str, text: str) -> None:
    before, rest = page.read_text().split(f"{begin}\n")
    page.write_text(f"{before}{begin}\n\n{text}\n\n{rest[rest.index(end):]}")


def update_block(name: str, text: str) -> None:
    replace(MANUAL, f".. begin {name}", f".. end {name}", text)


def headline(results: Results) -> str:
    def rows(cases: dict[str, str], metric: str) -> list[list[str]]:
        return [[label, *(cell(results.get((path, case)), [metric], 0) for path in RIVALS)]
                for case, label in cases.items()]

    blank = [""] * len(RIVALS)
    lines = [["", *RIVALS.values()], ["---", *["--:"] * len(RIVALS)],
             ["**Million frames a second, projected**", *blank],
             *rows(HEADLINE_RATES, "projected_million_per_s"),
             ["**Instructions a frame, while the device keeps up**", *blank],
             *rows(HEADLINE_COSTS, "instructions")]
    return "\n".join(re.sub(" +", " ", f"| {' | '.join(line)} |") for line in lines)


def update_headline(results: Results) -> None:
    replace(README, "<!-- begin figures -->", "<!-- end figures -->", headline(results))
    CHART.write_text(chart(results))
