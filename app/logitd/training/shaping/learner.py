"""From wishes and rows to a schema with its learnt terms, and the prior under which all rows are then fitted."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from logitd.arrays import Array, Indices, totals_by
from logitd.features.algebra import columns_on_grid
from logitd.features.encoder import Encoder
from logitd.features.factors import Factors
from logitd.features.kinds import CategoryFeature, Feature, NumberFeature
from logitd.features.schema import Schema
from logitd.features.terms import Term
from logitd.parallel import map_blocks
from logitd.regression import linalg
from logitd.training.examples import Examples, Pieces
from logitd.training.shaping.axes import FLAG_KERNEL, Axis, CategoryAxis, NumberAxis
from logitd.training.shaping.binning import Binned, Weights, candidate_cuts, level_bins, number_bins
from logitd.training.shaping.draft import Draft
from logitd.training.shaping.growing import Grower, add_sheet
from logitd.training.shaping.sample import Sample, draw
from logitd.training.shaping.wishes import Wishes

_FIRST_STEPS = 5
_PIECES, _PIECES_OF_ALL_CURVES = (5, 18), 900
_COLUMNS_FOR_PAIRS = 600
_SAMPLED_VALUES, _ROWS = 4e7, (20_000, 150_000)


class Learnt(NamedTuple):
    """A schema, with the `prior` and the `guess` that a `Problem` takes."""

    schema: Schema
    prior: Array | None = None
    guess: Array | None = None


class _Summed(NamedTuple):
    term: Term
    sums: Array
    """Each of its coefficients, as a combination of the draft's."""


def curve_pieces(schema: Schema, events: float = np.inf) -> int:
    """Say how many straight pieces a curve gets: more if there are many events, fewer if there are many curves."""
    affordable = max(_PIECES_OF_ALL_CURVES // max(len(schema.numbers), 1), 2)
    return int(min(np.clip(2 * events**0.25, *_PIECES), affordable))


def learn_terms(wishes: Wishes, schema: Schema, data: Pieces[Examples], most_coefficients: int) -> Learnt:
    """`schema` has the terms that need no learning."""
    columns = schema.layout.size + curve_pieces(schema) * len(schema.numbers) + 150 * bool(wishes.most_pairs)
    learner = _Learner(wishes, schema, *draw(data, int(np.clip(_SAMPLED_VALUES / columns, *_ROWS))))
    learner.learn(most_coefficients)
    return learner.result()


class _Learner:
    def __init__(self, wishes: Wishes, given: Schema, examples: Examples, chances: Array) -> None:
        self._wishes, self._given, self._raw = wishes, given, examples.rows.numbers
        self._schema = schema = Schema(given.features, [term for term in given.terms if not term.is_piecewise])
        self._sample = Sample.of(Encoder(schema), examples, chances)
        self._asked = {
            term.features[0]: term for term in wishes.terms if wishes.is_learnt(term) and not term.features[1:]
        }
        self._asked_pairs = [term for term in wishes.terms if term.kind == "pair"]
        self._binned = {
            term.features[0]: term for term in wishes.terms if term.kind == "bin" and wishes.is_learnt(term)
        }
        self._numbers = dict(zip(schema.signature.numbers, self._number_axes(), strict=True))
        shaped = {term.features[0] for term in wishes.terms if not term.features[1:] and term.kind != "smooth"}
        self._free = set(schema.fitted) - shaped if wishes.is_auto else set()
        """The features that are left wholly to the learner."""
        flags = {own.name for own in schema.numbers if own.plain and self._is_flag(own)} - self._asked.keys()
        self._curved = [name for name in self._numbers if name in self._asked or name in self._free - flags]
        self._lineless = {name for name in self._curved if name in self._free or name in self._binned}
        self._draft = Draft(schema, self._sample.block, list(self._encoded_positions()))

    def _number_axes(self) -> Iterator[NumberAxis]:
        numbers, names = self._sample.block.design.numbers, self._schema.signature.numbers
        return map_blocks(
            lambda at: NumberAxis.of(names[at], numbers[:, at], self._sample.population), range(len(names))
        )

    def _is_flag(self, feature: NumberFeature) -> bool:
        return (feature.minimum, feature.maximum) == (0, 1) and len(self._numbers[feature.name].knots) <= 2

    def _encoded_positions(self) -> Iterator[int]:
        """A curve that holds its own trend takes the place of the plain column; levels are grouped by their effects."""
        schema = self._schema
        for name, feature in schema.fitted.items():
            own = schema.own_positions[name]
            if isinstance(feature, NumberFeature):
                yield from own if feature.plain and name not in self._lineless else own[1:]
            elif feature.plain or name in self._binned:
                yield from own
        yield from range(1 + schema.plain_width, 1 + schema.width)

    def learn(self, most_coefficients: int) -> None:
        draft, wishes = self._draft, self._wishes
        self._shrink_plain_columns()
        curves = self._add_curves()
        for term in self._given.terms:
            draft.add(term.basis if term.is_piecewise else [])
        for term in self._asked_pairs:
            add_sheet(draft, [self._axes_of(name)[0] for name in term.features])
        for _ in range(_FIRST_STEPS):
            draft.step()
        most_columns = min(len(draft.theta) + _COLUMNS_FOR_PAIRS, most_coefficients - _COLUMNS_FOR_PAIRS)
        axes = [
            axis
            for name in self._schema.fitted
            if wishes.most_pairs
            for axis in self._axes_of(name)
            if axis.shares[1:].size
        ]
        Grower(draft, self._sample, axes, curves).grow(wishes.most_pairs, most_columns)

    def _shrink_plain_columns(self) -> None:
        for name, feature in self._schema.used.items():
            if name not in self._free and name not in self._binned:
                continue
            places = self._draft.places(self._schema.own_positions[name])
            if isinstance(feature, CategoryFeature) and len(places) > 1:
                # Independent effects of all levels, as contrasts with the reference.
                self._draft.prior.add(places, {"levels": 2 * (np.eye(len(places)) + 1)})
                continue
            for place in places:
                self._draft.prior.add(np.array([place]), {"trend": FLAG_KERNEL})

    def _add_curves(self) -> list[NumberAxis]:
        block = self._sample.block
        events = min(block.weighted(own).sum() for own in (block.outcomes, 1 - block.outcomes))
        axes = [axis for name in self._curved if len((axis := self._numbers[name]).knots) > 1]
        for axis in axes:
            with_line = axis.feature in self._lineless or not self._schema.used[axis.feature].plain
            ramps, kernels = axis.curve(curve_pieces(self._schema, events), with_line=with_line)
            self._draft.add([(ramp,) for ramp in ramps], kernels)
        return axes

    def _axes_of(self, name: str) -> list[Axis]:
        schema, design, population = self._schema, self._sample.block.design, self._sample.population
        feature, own = schema.used[name], schema.own_positions[name]
        if isinstance(feature, CategoryFeature):
            codes, places = design.codes[schema.signature.texts.index(name)], self._draft.places(own)
            effects = (
                np.insert(self._draft.theta[places], feature.reference_slot, 0.0) if len(places) else feature.shares
            )
            return [CategoryAxis(name, codes, np.array(feature.shares), np.array(effects))]
        gaps = [design.numbers[:, position - 1].astype(np.intp) for position in own[1:]]
        indicators = [Axis(name, cells, totals_by(cells, population, 2) / population.sum()) for cells in gaps]
        return [self._numbers[name], *indicators]

    def result(self) -> Learnt:
        draft, sample = self._draft, self._sample
        covariance = draft.prior.covariance(len(draft.theta))
        terms = list(self._terms(covariance))
        features = [self._without_line(own) if own.name in self._free else own for own in self._schema.features]
        schema = Schema(features, [*self._given.terms, *(term for term, _ in terms)])
        prior, guess = np.zeros((schema.layout.size,) * 2), np.zeros(schema.layout.size)
        for positions, sums, is_binned in self._blocks(schema, terms):
            guess[positions], own = sums @ draft.theta, sums @ covariance @ sums.T
            # Bins can outnumber the pieces of the curve that they come from.
            own += np.diag(0.02 * own.diagonal() + 1e-6) * is_binned
            shrunk = np.flatnonzero(own.diagonal())
            square = np.ix_(positions[shrunk], positions[shrunk])
            prior[square] = linalg.invert(own[np.ix_(shrunk, shrunk)], 1e-9) * sample.dispersion
        guess[0] = np.average(draft.log_odds, weights=sample.population) - sample.shift
        return Learnt(schema, prior, guess)

    def _blocks(self, schema: Schema, terms: list[_Summed]) -> Iterator[tuple[Indices, Array, bool]]:
        """Give groups of places in the final θ, each with the sums of the draft's coefficients that they stand for."""
        draft, placed = self._draft, {id(term): np.array(own, np.intp) for term, own in schema.placed_terms}
        yield from ((placed[id(term)], sums, term.kind == "bin") for term, sums in terms)
        # The levels come after the new columns.
        moved = draft.encoded + (draft.encoded > schema.encoded_width) * (schema.width - schema.encoded_width)
        kept = np.flatnonzero(np.isin(moved, schema.layout.order))
        yield moved[kept], _selection(kept, len(draft.theta)) / draft.scales[kept, None], False

    def _without_line(self, feature: Feature) -> Feature:
        return feature.model_copy(update={"plain": False}) if feature.name in self._lineless else feature

    def _terms(self, covariance: Array) -> Iterator[_Summed]:
        draft = self._draft
        by_features: dict[tuple[str, ...], dict[Factors, list[int]]] = {(name,): {} for name in self._binned}
        for place, column in enumerate(draft.columns, start=len(draft.encoded)):
            if covariance[place, place]:
                features = tuple(factor.feature for factor in column)
                by_features.setdefault(features, {}).setdefault(column, []).append(place)
        for features, places in by_features.items():
            # A column that was added twice has the sum of its coefficients.
            columns = sorted(places, key=lambda column: [(own.kind, own.ends, own.slots) for own in column])
            sums = np.zeros((len(columns), len(draft.theta)))
            for row, column in zip(sums, columns, strict=True):
                row[places[column]] = 1.0
            term = self._named(features).model_copy(update={"basis": columns})
            if term.kind == "bin":
                columns, sums = self._bins(term, sums)
                term = term.model_copy(update={"basis": columns, "knots": []})
            yield _Summed(term, sums)

    def _named(self, features: tuple[str, ...]) -> Term:
        if features[1:]:
            given = (term for term in self._asked_pairs if tuple(term.features) == features)
            return next(given, Term(name=":".join(features), kind="pair", features=list(features)))
        return self._asked.get(features[0]) or Term(name=f"smooth({features[0]})", kind="smooth", features=[*features])

    def _bins(self, curve: Term, sums: Array) -> Binned:
        """`sums` gives the curve's coefficients from the draft's, and the projection that is returned the bins'."""
        draft, schema, (name,) = self._draft, self._schema, curve.features
        population, feature = self._sample.population, schema.used[name]
        rows = Weights(population / population.sum(), self._sample.block.weighted(draft.residuals()[1]))
        if isinstance(feature, CategoryFeature):
            codes = self._sample.block.design.codes[schema.signature.texts.index(name)]
            sums = _selection(draft.places(schema.own_positions[name]), len(draft.theta))
            weights = Weights(np.array(feature.shares), totals_by(codes, rows.information, len(feature.shares)))
            columns, projection = level_bins(feature, sums @ draft.theta, weights)
            return Binned(columns, projection @ sums)
        values = self._raw[:, schema.signature.numbers.index(name)]
        known = ~np.isnan(values)
        if not known.any():
            return Binned([], sums[:0])
        values, rows = values[known], Weights(rows.shares[known], rows.information[known])
        ramps = columns_on_grid(schema, [(curve, range(len(sums)))], {name: values})[1]
        cuts = np.array(curve.knots) if curve.knots else candidate_cuts(values, rows.shares)
        direction = None if curve.knots else self._wishes.directions.get(name, 0)
        columns, projection = number_bins(name, cuts, values, ramps, sums @ draft.theta, rows, direction)
        return Binned(columns, projection @ sums)


def _selection(places: Indices, size: int) -> Array:
    return np.asarray(places[:, None] == np.arange(size), dtype=float)
