"""A table whose pieces are in a dataset: surveyed first, and then decoded once."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from logitd.arrays import Indices
from logitd.errors import InvalidCellsError, InvalidInputError, quoted
from logitd.evaluation.outcomes import Outcome, read_groups
from logitd.features.kinds import UnusedFeature
from logitd.options import FitOptions, TrainOptions
from logitd.tables.rows import Text
from logitd.tables.spelling import loose
from logitd.training.examples import Examples, Pieces, Plan, Whole, joined, read_examples
from logitd.training.sources.dataset import Dataset, DatasetPieces
from logitd.training.sources.disk import read_into_memory
from logitd.training.sources.extents import Piece
from logitd.training.sources.opening import Context, OpenTable
from logitd.training.sources.survey import AlignedTable, MergedSurvey, Outline, look_at

# Well past the line between levels and free text, which is at half, since the count of values is an estimate.
_SURELY_FREE_TEXT = 0.55
_FEWEST_ESTIMATED = 4096
_BYTES_PER_LEVEL = 600
_SPLINE = re.compile(r"(^|:)\s*spline\s*\(", re.IGNORECASE)


class PiecewiseTable(OpenTable):
    """Several files that fit in memory are surveyed and decoded as streamed ones are, so the two cannot disagree."""

    survey: MergedSurvey

    def __init__(self, load: Callable[[], Dataset], asked: FitOptions, context: Context, why: str | None) -> None:
        """`why` says why the rows stay in pieces. If it is None, they are joined in memory."""
        self._context, self._why = context, why
        self._may_be_wide = True
        self.check_options(options := asked.for_training())
        self._dataset: Dataset | None = load()
        levels = [*options.categorical, *(context.live.inputs.texts if context.live else ())]
        look = partial(look_at, frozenset(map(loose, levels)) if context.fits else None)
        super().__init__(MergedSurvey(self._dataset.each(look)), asked)
        columns, most = range(len(self.survey.names)), context.settings.max_levels
        self._may_be_wide = any(self.survey.is_vector(at) or self.survey.distinct(at) > most for at in columns)

    def check_options(self, options: TrainOptions) -> None:
        is_narrow = not (self._may_be_wide or options.text or options.tags)
        refused = {
            f"method={options.method}": options.method != "mle",
            f"solver={options.solver}": options.solver != "newton",
            "l1": bool(options.l1) and is_narrow,
            "l2=auto": options.l2 == "auto" and is_narrow,
            "validation=cv": options.validation == "cv",
            "groups": options.groups is not None,
            "importance": options.importance,
            "a spline in terms": any(_SPLINE.search(term) for term in options.terms),
        }
        if self._why and self._context.fits and (names := [name for name, given in refused.items() if given]):
            message = f"{self._why}, which rules out {' and '.join(names)}; leave that out."
            raise InvalidInputError(message, "needs_memory")

    def affordable(self, plan: Plan) -> Plan:
        """Leave out free text before its values are counted, since the counts would be as large as the column."""
        texts, unused = [], list(plan.unused)
        for column in plan.texts:
            if column in plan.kinds:
                texts.append(column)
                continue
            name, distinct = plan.names[column], self.survey.distinct(column)
            endless = distinct >= max(_SURELY_FREE_TEXT * self.survey.filled(column), _FEWEST_ESTIMATED)
            if endless and name not in plan.insisted and (plan.weights is None or plan.sampled):
                unused.append(UnusedFeature(name=name, type="category", reason="free_text"))
                continue
            what = f"The column {quoted(name)} has about {distinct:,} values, and counting them"
            self._context.settings.check_memory(distinct * _BYTES_PER_LEVEL, what, "list it in ignore")
            texts.append(column)
        return replace(plan, texts=texts, unused=unused)

    def naming_cells(self) -> AbstractContextManager[None]:
        return self.survey.naming_files()

    @contextmanager
    def examples(self, plan: Plan, outcome: Outcome | None) -> Iterator[Pieces[Examples]]:
        self._context.progress("decoding", 0.1)
        assert self._dataset is not None
        outline = self.survey.outline()
        decode = partial(_decode, replace(plan, groups=None), outcome, outline, self.survey.first_rows)
        if self._why:
            decoded = self._dataset.kept(decode)
            examples: Pieces[Examples] = DatasetPieces(decoded, (attrgetter("examples"),))
        else:
            pieces = list(filter(None, self._dataset.each(decode)))
            decoded, whole = read_into_memory([pieces.__iter__]), joined([piece.examples for piece in pieces])
            examples = Whole(whole if plan.groups is None else self._with_groups(whole, plan, plan.groups, outline))
        if self._context.fits:
            self._dataset = None  # which frees what it kept
        try:
            yield examples
        except InvalidCellsError as error:
            if rows := [cell.row for cell in error.cells if cell.row is not None and not cell.line]:
                error.add_lines(dict(chain.from_iterable(decoded.each(partial(_lines_of, rows)))).get)
            raise

    def _with_groups(self, examples: Examples, plan: Plan, column: int, outline: Outline) -> Examples:
        assert self._dataset is not None
        texts = self._dataset.each(lambda piece: AlignedTable(piece.table, outline, plan.names).text(column))
        groups = read_groups(Text.joined(list(texts)), plan.names[column])
        return replace(examples, groups=groups if examples.origins is None else groups[examples.origins])


class _Decoded(NamedTuple):
    examples: Examples
    lines: Indices | None
    """Kept with the rows, since a fault such as the log of a negative number shows only later."""


def _decode(
    plan: Plan, outcome: Outcome | None, outline: Outline, first_rows: dict[tuple[int, int], int], piece: Piece
) -> _Decoded | None:
    if not piece.table.height:
        return None
    table, first_row = AlignedTable(piece.table, outline, plan.names), first_rows[piece.key]
    with table.naming_rows(first_row):
        return _Decoded(replace(read_examples(plan, outcome, table), first_row=first_row), table.lines)


def _lines_of(rows: list[int], part: _Decoded) -> list[tuple[int, int]]:
    first, lines = part.examples.first_row, () if part.lines is None else part.lines
    return [(row, int(lines[row - first])) for row in rows if 0 <= row - first < len(lines)]
