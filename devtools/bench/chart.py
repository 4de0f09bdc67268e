# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# Debian 12's matplotlib has no annotations.
# mypy: disable-error-code="import"

"""The manual's chart, as SVG: the cycles of a small frame on each path."""

import io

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
# Text stays text, which keeps the file small, and the same figures give the same file.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "efa", "font.sans-serif": ["DejaVu Sans"],
         "font.size": 9, "axes.spines.top": False, "axes.spines.right": False, "ytick.left": False}
BAR = 0.4


def chart(results: Results) -> str:
    # Only --update-doc needs matplotlib.
    from matplotlib import style
    from matplotlib.figure import Figure

    rows = {label: results[key] for label, key in BARS.items() if "missing" not in results[key]}
    with style.context(["default", STYLE]):
        figure = Figure(figsize=(8, 1 + 0.38 * len(rows)), constrained_layout=True)
        figure.suptitle("Host cycles for a 64-byte frame in bursts of 32, on a simulated device")
        panel = figure.subplots()
        for index, (metric, (name, colour)) in enumerate(SERIES.items()):
            bars = panel.barh([row + (index - 0.5) * BAR for row in range(len(rows))],
                              [result[metric] for result in rows.values()], BAR, color=colour,
                              label=name)
            panel.bar_label(bars, fmt="%.0f", padding=3)
        panel.set_yticks(range(len(rows)), list(rows))
        panel.set(xlabel="cycles a frame (fewer is better)", ylim=(len(rows) - 0.4, -0.6))
        panel.margins(x=0.07)
        panel.legend(loc="upper right", frameon=False)
        svg = io.StringIO()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()
