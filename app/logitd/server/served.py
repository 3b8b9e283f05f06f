"""A version in service. Every route and protocol scores through it, so all are counted alike."""

import sys
from operator import le

from logitd.arrays import Array
from logitd.features.encoder import Findings
from logitd.model.model import Model
from logitd.regression.design import Design
from logitd.server.call import version_header
from logitd.server.metrics import Metrics
from logitd.tables.rows import Rows


class Served:
    """One version of a model."""

    def __init__(self, name: str, version: int, model: Model, metrics: Metrics) -> None:
        self.name, self.version, self.model, self._metrics = name, version, model, metrics
        self.header = version_header(version)
        numbers, largest = model.schema.numbers, sys.float_info.max
        self._low = [-largest if feature.minimum is None else feature.minimum for feature in numbers]
        self._high = [largest if feature.maximum is None else feature.maximum for feature in numbers]

    def _in_range(self, numbers: Array) -> bool:
        if len(numbers) != 1:
            return bool(((numbers >= self._low) & (numbers <= self._high)).all())
        (row,) = numbers.tolist()
        return all(map(le, self._low, row)) and all(map(le, row, self._high))

    def score(self, rows: Rows, findings: Findings, threshold: float) -> tuple[Design, Array]:
        """Encode and score rows."""
        numbers, model = rows.numbers, self.model
        # What is inside the training range is finite too, which spares the encoder that check.
        inside = self._in_range(numbers)
        design = model.encoder.encode(rows, findings, known_finite=inside)
        probabilities = model.scorer.probabilities(design)
        self._metrics.scores(self.name, probabilities, threshold)
        if not inside:
            outside = ((numbers < self._low) | (numbers > self._high)).sum(axis=0)
            for column in outside.nonzero()[0].tolist():
                self._metrics.add(
                    "out_of_range", self.name, model.schema.wanted.numbers[column], amount=int(outside[column])
                )
        for feature, cells in findings.unseen.items():
            self._metrics.add("unseen", self.name, feature, amount=cells)
        return design, probabilities
