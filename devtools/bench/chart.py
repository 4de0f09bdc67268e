# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# Debian 12's matplotlib has no annotations.
# mypy: disable-error-code="import"

"""The README's chart, as SVG: the frames a second that one queue would carry."""

import io

from cases import HEADLINE_RATES, RIVALS
from report import Results

COLOURS = {"pmd": "#0072b2", "verbs": "#999999", "verbs-pack": "#e69f00"}
# Text stays text, which keeps the file small, and the same figures give the same file.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "efa", "font.sans-serif": ["DejaVu Sans"],
         "font.size": 9, "axes.spines.top": False, "axes.spines.right": False, "ytick.left": False}
BAR = 0.28


def chart(results: Results) -> str:
    # Only --update-doc needs matplotlib.
    from matplotlib import style
    from matplotlib.figure import Figure

    nb_rows = len(HEADLINE_RATES)
    with style.context(["default", STYLE]):
        figure = Figure(figsize=(8, 1 + 0.55 * nb_rows), constrained_layout=True)
        figure.suptitle("One queue's rate, projected from a simulator: not measured on EFA")
        panel = figure.subplots()
        for index, (path, name) in enumerate(RIVALS.items()):
            rates = [results[path, case]["projected_million_per_s"] for case in HEADLINE_RATES]
            bars = panel.barh([row + (index - 1) * BAR for row in range(nb_rows)], rates, BAR,
                              color=COLOURS[path], label=name)
            panel.bar_label(bars, fmt="%.1f", padding=3)
        panel.set_yticks(range(nb_rows), list(HEADLINE_RATES.values()))
        panel.set(xlabel="million frames a second; 64 bytes in bursts of 32, unless labelled",
                  ylim=(nb_rows - 0.4, -0.6))
        panel.margins(x=0.07)
        panel.legend(loc="lower right", frameon=False)
        svg = io.StringIO()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()
