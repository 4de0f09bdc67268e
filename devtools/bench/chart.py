# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The manual's chart, as SVG: the cycles of a small frame on each path."""

from cases import HEADLINE, UNPACKED
from report import Results

BARS = {
    "This driver": ("pmd", HEADLINE),
    "with the rte_pktmbuf calls": ("pmd", "64B-burst32-pktmbuf"),
    "with RSS": ("pmd", "64B-burst32-rss"),
    "unpacked": ("pmd", UNPACKED),
    "libibverbs": ("verbs", HEADLINE),
    "libfabric": ("libfabric", HEADLINE),
    "Bare ring loop": ("bare", HEADLINE),
    "This driver, system's rdma-core": ("pmd-old", HEADLINE),
    "unpacked, system's rdma-core": ("pmd-old", UNPACKED),
    "libibverbs, system's rdma-core": ("verbs-old", HEADLINE),
}
SERIES = {"cycles": ("warm", "#d55e00"), "cycles_cold": ("cold", "#0072b2")}
WIDTH, LEFT, LONGEST, TOP, ROW, BAR = 760, 230, 450, 40, 36, 14


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def chart(results: Results) -> str:
    rows = {label: results[key] for label, key in BARS.items() if "missing" not in results[key]}
    scale = LONGEST / max(result[metric] for result in rows.values() for metric in SERIES)
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" '
             f'height="{TOP + ROW * len(rows)}" font-family="sans-serif" font-size="12">',
             '<rect width="100%" height="100%" fill="white"/>',
             text(WIDTH / 2, 20, "Host cycles for a 64-byte frame in bursts of 32, "
                  "on a simulated device (fewer is better)", "middle")]
    for row, (label, result) in enumerate(rows.items()):
        parts.append(text(LEFT - 8, TOP + row * ROW + BAR + 4, label, "end"))
        for index, (metric, (name, colour)) in enumerate(SERIES.items()):
            y, length = TOP + row * ROW + index * BAR, result[metric] * scale
            parts += [f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="{BAR - 1}" '
                      f'fill="{colour}"/>',
                      text(LEFT + length + 4, y + BAR - 3, f"{result[metric]:.0f} {name}")]
    return "\n".join([*parts, "</svg>", ""])
