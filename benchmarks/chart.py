"""Draws the chart of `docs/performance.md` from the ratios in its tables."""

import re

from matplotlib.figure import Figure

from benchmarks.page import PAGE

_SHOWN = {
    "Serve one row by position": "1 row by position",
    "Serve one row with categories": "1 row of 10 numbers and 5 categories",
    "Serve 1,000 rows by name": "1,000 rows by name",
    "Serve a short message": "One message of 13 words",
    "Fit HMDA, 2,380 real rows": "AER's `HMDA`",
    "Fit Fertility, 254,654 real rows": "AER's `Fertility`",
    "Fit 1,000,000 × 50": "1,000,000 × 50, correlated",
    "Fit 1,000,000 rows with 8 categories": "1,000,000 × 18",
    "Fit a ridge to 500,000 levels": "Ridge, 1,000,000",
    "Learn curves on 1,000,000 × 20": "Fit 1,000,000 × 20",
    "Choose a lasso's penalty": "`l1=auto`",
    "20,761 tweets to a model": "20,761 tweets to",
    "A million rows of CSV to a stored model": "Read, fit and store",
}


def draw() -> None:
    """Give each piece of work a bar for its ratio to the fastest peer."""
    text, figure = PAGE.read_text("utf-8"), Figure((8, 4.6), dpi=110, layout="constrained")
    axes = figure.subplots()
    for label, start in reversed(_SHOWN.items()):
        if row := re.search(rf"^\| {re.escape(start)}[^|]*\|[^|]*\| ([^|:(]+)[^|]*\| (?:over )?([\d.]+)×", text, re.M):
            bar = axes.barh(label, ratio := float(row[2]), color="#2f6db5" if ratio >= 1 else "#c4622d")
            axes.bar_label(bar, [f"{ratio:.1f}× {row[1].strip()}"], padding=4, fontsize=9)
    axes.axvline(1, color="#555555", linewidth=0.8)
    axes.set_xlabel("Times as fast as the fastest peer")
    axes.margins(x=0.7, y=0.02)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(PAGE.with_name("speed.png"))
