"""Learns a schema from rows, and encodes them by it. Validation repeats all of this on every fold."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import pairwise

import numpy as np

from logitd.features.encoder import Encoder
from logitd.features.factors import Factor
from logitd.features.kinds import CategoryFeature, Feature, NumberFeature
from logitd.features.learning import learn_features, spline_knots
from logitd.features.schema import Schema
from logitd.features.summary import Summary
from logitd.features.terms import Term
from logitd.parallel import core_count
from logitd.regression.blocks import Block, Source, WidenedSource, widened
from logitd.regression.design import Layout
from logitd.regression.problem import Problem
from logitd.training.examples import Examples, Pieces, encode, gather, tally
from logitd.training.selection import Selection, summarise_examples
from logitd.training.shaping.binning import bin_columns
from logitd.training.shaping.directions import monotone
from logitd.training.shaping.learner import Learnt, curve_pieces, learn_terms

# The square matrices that are alive at the peak: the fit's, a fold's, the covariance, and each thread's sums.
_MATRICES, _MATRICES_PER_CORE = 16, 3
_MOST_KEPT_CELLS = 2**23
# Past so many multiplications in a Hessian, that of a learnt model comes from a sample of at least so many rows.
_EXACT_WORK, _SAMPLED_ROWS_PER_TERM = 1e10, 60
_ROWS_FOR_QUARTILES = 200_000


@dataclass(frozen=True, eq=False)
class Prepared:
    """Rows that are ready for a solver."""

    schema: Schema
    encoder: Encoder
    problem: Problem

    def on(self, source: Source) -> Problem:
        """Pose the same problem for other encoded rows."""
        problem = _first_pass(self.schema, self.problem.layout, source, may_sample=False)
        return replace(problem, constraints=self.problem.constraints)

    def is_laid_out_like(self, other: "Prepared") -> bool:
        """Whether a θ of the one means the same for the other."""
        return self.schema.by_position == other.schema.by_position


def prepare(selection: Selection, data: Pieces[Examples], summary: Summary | None = None) -> Prepared:
    """Learn the schema, encode the rows and make the first pass over them."""
    wishes = selection.wishes
    summary = summary or data.total(partial(summarise_examples, selection.signature.numbers))
    schema, prior, guess = Learnt(_given_schema(selection, data, summary))
    if wishes.learns:
        curves = len(schema.numbers) if wishes.is_auto else len(wishes.terms)
        _check_size(selection, schema, curves * curve_pieces(schema))
        schema, prior, guess = learn_terms(wishes, schema, data, selection.settings.max_coefficients)
    _check_size(selection, schema)
    encoder = Encoder(schema)
    source = data.source(partial(_for_fitting, encoder, schema.layout, not summary.numbers.missing.any()))
    is_shrunk = prior is not None and bool(prior.diagonal()[schema.layout.fitted].all())
    problem = _first_pass(schema, _in_table_order(schema, selection.table_order), source, may_sample=is_shrunk)
    constraints = [monotone(schema, name, direction) for name, direction in wishes.directions.items()]
    if prior is not None or constraints:
        problem = replace(problem, prior=prior, guess=guess, constraints=[own for own in constraints if own.parts])
    return Prepared(schema, encoder, problem)


def _for_fitting(encoder: Encoder, layout: Layout, is_finite: bool, examples: Examples) -> Block:
    block = encode(encoder, examples, known_finite=is_finite)
    return block._replace(design=layout.with_crossings(block.design))


def _given_schema(selection: Selection, data: Pieces[Examples], summary: Summary) -> Schema:
    """Make the features, and the terms that do not depend on the outcomes."""
    signature, wishes = selection.signature, selection.wishes
    features: dict[str, Feature] = {feature.name: feature for feature in selection.unused}
    features |= learn_features(signature, summary, selection.choices)
    features |= {name: features[name].model_copy(update={"plain": False}) for name in wishes.dropped}
    features |= {
        name: features[name].model_copy(update={"date": date, "unseen": "mean"})
        for name, date in selection.dates.items()
    }
    if selection.offset is not None:
        features[selection.offset] = features[selection.offset].model_copy(update={"offset": True})

    @cache
    def rows() -> Examples:
        return gather(data, None if data.in_memory else np.full(2, _ROWS_FOR_QUARTILES / data.total(tally).rows))

    def knots(feature: NumberFeature, freedom: int) -> list[float]:
        values = rows().rows.numbers[:, signature.numbers.index(feature.name)]
        return spline_knots(np.where(np.isnan(values), feature.fill, values), rows().weights, freedom)

    terms = [_placed(term, features, knots) for term in wishes.terms if not wishes.is_learnt(term)]
    return Schema([features[name] for name in signature.entries if name in features], terms)


def _placed(term: Term, features: Mapping[str, Feature], knots: Callable[[NumberFeature, int], list[float]]) -> Term:
    """Give a term its knots or cuts. In a product, a curve or bins without cuts take the quartiles."""
    if term.parts:
        return term.model_copy(update={"parts": [_placed(part, features, knots) for part in term.parts]})
    feature = features[name := term.features[0]]
    if isinstance(feature, CategoryFeature) and term.kind == "bin":
        return Term(name=name, kind="plain", features=[name])
    if not isinstance(feature, NumberFeature):
        return term
    match term.kind:
        case "spline":
            return term.model_copy(update={"knots": knots(feature, term.freedom)})
        case "bin":
            return term.model_copy(
                update={"basis": bin_columns(name, term.knots or knots(feature, 4)[1:-1]), "knots": []}
            )
        case "smooth":
            ramps = (Factor(feature=name, kind="ramp", low=low, high=high) for low, high in pairwise(knots(feature, 4)))
            return term.model_copy(update={"basis": [(ramp,) for ramp in ramps]})
    return term


def _check_size(selection: Selection, schema: Schema, further: int = 0) -> None:
    selection.settings.check_coefficients(count := schema.coefficient_count + further)
    needed = 8 * (schema.layout.size + further) ** 2 * (_MATRICES + _MATRICES_PER_CORE * core_count())
    selection.settings.check_memory(needed, f"Fitting {count:,} coefficients", "use fewer columns, levels or terms")


def _in_table_order(schema: Schema, table_order: Mapping[str, int]) -> Layout:
    """Of two aliased terms, the one that comes first in the table stays, whatever order `features` gave."""
    own = schema.coefficient_count - 1 - (schema.width - schema.plain_width)
    columns = [*sorted(schema.columns[:own], key=lambda column: table_order[column.features[0]]), *schema.columns[own:]]
    return replace(schema.layout, order=np.array([column.position for column in columns], dtype=np.intp))


def _first_pass(schema: Schema, layout: Layout, source: Source, *, may_sample: bool) -> Problem:
    if schema.basis is None:
        return Problem.of(source, layout)
    widen, enough = schema.basis.widen, max(int(_EXACT_WORK / layout.size**2), _SAMPLED_ROWS_PER_TERM * layout.size)
    if may_sample and source.rows > 3 * enough:
        narrow = Schema(schema.features, [term for term in schema.terms if not term.is_piecewise])
        return Problem.of(source, narrow.layout).widened_by_sample(widen, layout, enough)
    is_small = source.rows * schema.width <= _MOST_KEPT_CELLS
    return Problem.of(source.map(partial(widened, widen)) if is_small else WidenedSource(source, widen), layout)
