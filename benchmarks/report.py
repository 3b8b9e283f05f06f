"""Turns a subject's results into Markdown, and judges them by their targets."""

import math
import os
import platform
import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import median

from benchmarks.environments import MODEL_SERVERS
from benchmarks.harness import FLOOR, OURS, Ceiling, Comparison, Figures, Lead, Over, Run, Unit, cost, ranked_peers

_PACKAGES = ("logitd", "numpy", "scikit-learn", "glum", "statsmodels", "fastapi", "uvicorn", "onnxruntime")
_PACKAGES += ("lightgbm", "interpret-core", "optbinning", "scikit-learn-intelex", "dask-glm", "pyspark")


def markdown(results: Sequence[Comparison | Figures]) -> str:
    """Show all comparisons in one table, and then the other figures."""
    comparisons = [result for result in results if isinstance(result, Comparison)]
    parts = [_summary(comparisons)] if comparisons else []
    for result in results:
        if not isinstance(result, Comparison):
            parts += [f"**{result.title}**", _table(result.rows), f"Checked: {result.checked}"]
    return "\n\n".join(parts)


def progress(result: Comparison | Figures) -> str:
    """Show a result in a line."""
    return " | ".join(filter(None, _cells(result).values())) if isinstance(result, Comparison) else result.title


def figure(value: float, unit: Unit) -> str:
    """Write a figure with its unit."""
    if unit == "seconds":
        text = f"{_digits(value)} s" if value >= 1 else f"{_digits(1000 * value)} ms"
        return f"over {text}" if isinstance(value, Over) else text
    return f"{value:,.0f}{' MB' if unit == 'MB' else '/s'}"


def verdict(met: bool) -> str:
    """Say whether a target is met."""
    return "met" if met else "**missed**"


def _digits(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def _summary(comparisons: list[Comparison]) -> str:
    rows = [_cells(comparison) for comparison in comparisons]
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    checks = dict.fromkeys(comparison.checked.rstrip(".") for comparison in comparisons)
    table = _table([headings, *([row[heading] for heading in headings] for row in rows)])
    return f"{table}\n\nChecked: {'; '.join(checks)}."


def _cells(comparison: Comparison) -> dict[str, str]:
    samples, unit = comparison.samples, comparison.unit

    def shown(name: str) -> str:
        values = samples[name]
        spread = f" ±{(max(values) - min(values)) / 2 / median(values):.0%}" if len(values) > 1 else ""
        return ("" if name == OURS else f"{name.removeprefix(FLOOR)}: ") + figure(median(values), unit) + spread

    peers = ranked_peers(samples, unit)
    judged = [_judge(comparison, peers, target) for target in comparison.targets]
    return {
        "Work": comparison.title,
        OURS: "; ".join(shown(name) for name in samples if name.startswith(OURS)),
        "Best peer": "".join(map(shown, peers[:1])),
        "Ratio": _lead(comparison, peers[0])[1] if peers else "",
        "Target": "; ".join(target for target, _ in judged),
        "Result": "; ".join(result for _, result in judged),
        "Floor": "; ".join(shown(name) for name in samples if name.startswith(FLOOR)),
        "Other peers": "; ".join(map(shown, peers[1:])),
    }


def _lead(comparison: Comparison, peer: str) -> tuple[float, str]:
    """Return how many times as good as a peer logitd is. The text rounds down, so that no miss reads as a hit."""
    ours, theirs = comparison.samples[OURS], comparison.samples[peer]
    ratio = cost(theirs, comparison.unit) / max(cost(ours, comparison.unit), 1e-9)
    return ratio, f"{'over ' * isinstance(theirs[0], Over)}{math.floor(100 * ratio) / 100:.2f}×"


def _judge(comparison: Comparison, peers: list[str], target: Lead | Ceiling) -> tuple[str, str]:
    if isinstance(target, Ceiling):
        met = median(comparison.samples[OURS]) < target.figure
        return f"under {figure(target.figure, comparison.unit)}", verdict(met)
    ratio, text = _lead(comparison, next(peer for peer in peers if peer in (target.among or peers)))
    return f"{target.ratio:g}× {target.over}".strip(), verdict(ratio >= target.ratio) + f" ({text})" * bool(
        target.among
    )


def _table(rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]))


def machine(run: Run) -> str:
    """Say what the figures were measured on."""
    cpu_info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", cpu_info.read_text()) if cpu_info.exists() else None
    versions = {name: version(name) for name in _PACKAGES} | MODEL_SERVERS
    packages = ", ".join(map(" ".join, versions.items()))
    processor = named[1] if named else platform.machine()
    return f"{processor}, {os.cpu_count()} cores; Python {platform.python_version()}; {packages}; seed {run.seed}."
