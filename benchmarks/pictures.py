"""Draws the docs' pictures: `uv run --group bench python -m benchmarks.pictures`."""

import numpy as np
from matplotlib.figure import Figure

import logitd
from benchmarks.page import PAGE
from benchmarks.public_tables import DEVELOPMENT

_LEARNT, _PLAIN = "#2563eb", "#6b7280"


def learnt_curves() -> Figure:
    """Draw three effects of `terms=auto`, each beside the plain fit's line."""
    features, outcomes = next(table for table in DEVELOPMENT if table.name == "credit_data").load()
    reports = (logitd.train(features, outcomes, validation="none", terms=terms).report for terms in ("auto", ""))
    learnt, plain = ({effect["feature"]: effect for effect in report["effects"]} for report in reports)
    titles = {"Seniority": "Years in the job", "Income": "Income", "Time": "Months to repay"}
    figure = Figure((9, 2.6), layout="constrained")
    for axes, (name, title) in zip(figure.subplots(1, 3, sharey=True), titles.items(), strict=True):
        curve, line = learnt[name], plain[name]
        axes.fill_between(curve["x"], curve["lower"], curve["upper"], color=_LEARNT, alpha=0.15, linewidth=0)
        axes.plot(curve["x"], curve["log_odds"], color=_LEARNT, label="terms=auto, with its 95% band")
        axes.plot(line["x"], line["log_odds"], color=_PLAIN, linestyle="--", label="plain fit")
        axes.set(xlabel=title, xlim=np.nanquantile(features[name], [0, 0.99]), ylim=(-2, 2))
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("Log-odds of a bad loan")
    figure.axes[0].legend(frameon=False, fontsize="small")
    return figure


if __name__ == "__main__":
    learnt_curves().savefig(PAGE.with_name("curves.png"), dpi=110)
