"""Run benchmarks: `uv run --group bench python -m benchmarks [NAME ...] [--quick] [--seed N]`."""

import argparse
import sys

from benchmarks import fitting, production, protocols, scoring, tables, training
from benchmarks.harness import BenchmarkError, Run, Subject, describe_machine

SUBJECTS: dict[str, Subject] = {
    "scoring": scoring.compare,
    "protocols": protocols.compare,
    "fitting": fitting.compare,
    "training": training.compare,
    "production": production.compare,
    "tables": tables.compare,
}


def main() -> None:
    """Print a Markdown table for each comparison."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Measure logitd beside its peers.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(SUBJECTS)}; by default all")
    parser.add_argument("--quick", action="store_true", help="small sizes: tries the harness, measures nothing")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the data")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in SUBJECTS]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(SUBJECTS)}")
    print(describe_machine(), flush=True)
    try:
        for name in arguments.names or SUBJECTS:
            for comparison in SUBJECTS[name](Run(arguments.quick, arguments.seed)):
                print(f"\n{comparison.markdown()}", flush=True)
    except BenchmarkError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
