"""Run benchmarks: `uv run --group bench python -m benchmarks [NAME ...] [--quick] [--seed N] [--write]`."""

import argparse
import gc
import sys
import time
import traceback

from benchmarks import (
    accuracy,
    bootstrap,
    chart,
    curves,
    everyday,
    fitting,
    footprint,
    growth,
    interfaces,
    latency,
    page,
    production,
    protocols,
    report,
    scoring,
    streaming,
    tables,
    text,
    training,
    tuning,
    watching,
    wide,
)
from benchmarks.harness import BenchmarkError, Run, Subject

SUBJECTS: dict[str, Subject] = {
    "scoring": scoring.compare,
    "latency": latency.compare,
    "footprint": footprint.compare,
    "protocols": protocols.compare,
    "everyday": everyday.compare,
    "fitting": fitting.compare,
    "tuning": tuning.compare,
    "accuracy": accuracy.compare,
    "curves": curves.compare,
    "wide": wide.compare,
    "text": text.compare,
    "bootstrap": bootstrap.compare,
    "interfaces": interfaces.compare,
    "growth": growth.compare,
    "training": training.compare,
    "production": production.compare,
    "watching": watching.compare,
    "tables": tables.compare,
    "streaming": streaming.compare,
}


def main() -> None:
    """Print a Markdown table for each subject."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Measure logitd beside its peers.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(SUBJECTS)}; by default all")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="small sizes: tries the harness, measures nothing")
    mode.add_argument("--write", action="store_true", help="rewrite the figures in docs/performance.md")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the data")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in SUBJECTS]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(SUBJECTS)}")
    gc.freeze()  # or each full collection in timed work would walk all the peers' modules
    run = Run(arguments.quick, arguments.seed)
    failed = [name for name in arguments.names or SUBJECTS if not _measure(name, run, write=arguments.write)]
    print(machine := report.machine(run))
    if arguments.write:
        page.rewrite("machine", machine)
        chart.draw()
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}.")


def _measure(name: str, run: Run, *, write: bool) -> bool:
    """Run a subject, and say whether it finished. If not, what it measured is printed but not written."""
    results, finished, started = [], False, time.monotonic()
    try:
        for result in SUBJECTS[name](run):
            results.append(result)
            print(f"{name}, {time.monotonic() - started:.0f} s: {report.progress(result)}", file=sys.stderr)
        finished = True
    except BenchmarkError as error:
        print(f"{name} failed: {error}", file=sys.stderr)
    except Exception:
        traceback.print_exc()
    if results:
        figures = report.markdown(results)
        print(f"\n## {name}\n\n{figures}\n", flush=True)
        if write and finished:
            page.rewrite(name, figures)
    return finished


if __name__ == "__main__":
    main()
