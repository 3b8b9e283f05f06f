"""Seeded text, tags, clicks and sparse matrices."""

import numpy as np
import pandas as pd
from scipy import sparse

from tests.support.data import draw


def messages(rows=1500, seed=0):
    """`prize` and `click here` mark spam, and `meeting` the rest; `here click` means nothing."""
    random = np.random.default_rng(seed)
    filler = [f"w{number}" for number in range(300)]
    marks = {"prize": 3.0, "click here": 3.0, "here click": 0.0, "meeting": -3.0}
    has = random.random((rows, len(marks))) < 0.25
    texts = [
        " ".join(random.permutation([*random.choice(filler, 6), *np.array(list(marks))[own]]).tolist()) for own in has
    ]
    length = random.normal(size=rows)
    spam = draw(random, has @ np.array(list(marks.values())) + 0.8 * length - 0.7)
    return pd.DataFrame({"message": texts, "length": length, "spam": spam})


def visits(rows=6000, users=1500, seed=0):
    random = np.random.default_rng(seed)
    user, age = random.integers(users, size=rows), random.normal(40, 10, rows)
    device = random.choice(["desk", "phone", "tablet"], rows)
    log_odds = np.random.default_rng(0).normal(size=users)[user] + (age - 40) / 20 + (device == "phone") - 1
    return pd.DataFrame({"user_id": user, "age": age, "device": device, "clicked": draw(random, log_odds)})


def matrix(rows=800, columns=300, seed=0):
    random = np.random.default_rng(seed)
    X = sparse.random_array(
        (rows, columns), density=0.03, format="csr", rng=random, data_sampler=random.standard_normal
    )
    return X, draw(random, X @ np.random.default_rng(0).normal(size=columns) - 0.4)
