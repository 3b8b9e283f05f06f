"""Make `loans.csv`, a synthetic table with numbers, categories and gaps: `uv run examples/make_loans.py`."""

from pathlib import Path

import numpy as np
import polars as pl

ROWS = 1000
# Each level's share of the rows, and its true effect on the log-odds.
REGIONS = {"north": (0.35, 0.0), "south": (0.25, 0.2), "east": (0.2, -0.3), "west": (0.2, 0.7)}
HOUSING = {"rent": (0.45, 0.0), "mortgage": (0.35, -0.5), "own": (0.2, -0.9)}
GAPS = {"income": 0.06, "housing": 0.04}


def draw_category(random: np.random.Generator, levels: dict[str, tuple[float, float]]) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's level and its effect."""
    shares, effects = np.array(list(levels.values())).T
    codes = random.choice(len(levels), ROWS, p=shares)
    return np.array(list(levels))[codes], effects[codes]


def make_loans(seed: int = 0) -> pl.DataFrame:
    """Draw borrowers, draw their defaults from a known logistic model, then blank some incomes and housings."""
    random = np.random.default_rng(seed)
    age = random.triangular(20, 34, 72, ROWS).astype(int)
    income = random.lognormal(10.5 + 0.008 * age, 0.4).round(-2).astype(int)
    debt_ratio = random.beta(2.5, 5, ROWS).round(2)
    region, region_effect = draw_category(random, REGIONS)
    housing, housing_effect = draw_category(random, HOUSING)
    log_odds = -0.4 - 0.03 * age - 2e-5 * income + 5 * debt_ratio + region_effect + housing_effect
    loans = pl.DataFrame(
        {
            "loan_id": np.arange(1, ROWS + 1),
            "age": age,
            "income": income,
            "debt_ratio": debt_ratio,
            "region": region,
            "housing": housing,
            "defaulted": np.where(random.logistic(size=ROWS) < log_odds, "yes", "no"),
        }
    )
    known = {name: pl.Series(random.random(ROWS) > share) for name, share in GAPS.items()}
    return loans.with_columns(pl.when(rows).then(name) for name, rows in known.items())


if __name__ == "__main__":
    make_loans().write_csv(Path(__file__).with_name("loans.csv"))
