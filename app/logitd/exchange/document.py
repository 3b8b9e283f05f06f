"""A model as one JSON document: the whole file that `export` writes, or a bare θ."""

from typing import Any

import numpy as np
from pydantic import ConfigDict, Field, StrictFloat, ValidationError

from logitd.errors import InvalidInputError
from logitd.evaluation.profile import SPARSE_BINS
from logitd.features.kinds import NumberFeature, Record
from logitd.features.schema import Schema
from logitd.model.foreign import foreign_model
from logitd.model.model import Details, Model
from logitd.model.record import ClassLabel, Coefficient, ModelRecord, Probability
from logitd.model.report import Report
from logitd.model.serialising import not_a_model, portable_report
from logitd.model.sparse_terms import SparseTerms
from logitd.settings import Settings
from logitd.tables.formats.json_text import parse_json

# Beyond this the covariance would take the document past the size that a server accepts.
_MOST_TERMS_WITH_COVARIANCE = 1000


class Theta(Record):
    """Coefficients of numeric features. If they are the live version's terms, its features and labels carry over."""

    intercept: StrictFloat
    coefficients: dict[str, StrictFloat] = Field(min_length=1)
    target: str | None = None
    classes: tuple[ClassLabel, ClassLabel] | None = None
    """The negative class, then the positive; by default 0 and 1."""
    threshold: Probability | None = None


class ListedTerms(Record):
    """A sparse feature's terms, as lists that are in step."""

    terms: list[str]
    estimates: list[float]
    idf: list[float]
    shares: list[float]
    means: list[float]


class ModelFile(ModelRecord):
    """A scoring record, with the report and the covariance if there are any."""

    model_config = ConfigDict(defer_build=True)

    report: Report | None = None
    covariance: list[list[float]] | None = None
    sparse_terms: dict[str, ListedTerms] = {}


def sparse_lists(model: Model) -> dict[str, dict[str, list[Any]]]:
    """List every term of each sparse feature."""
    if (sparse := model.record.sparse) is None:
        return {}
    vocabulary, listed = sparse.vocabulary, {}
    idf = vocabulary.idf if len(vocabulary.idf) else np.ones(vocabulary.size)
    figures = {"estimates": sparse.estimates, "idf": idf, "shares": vocabulary.shares, "means": vocabulary.means}
    for owner, feature in enumerate(model.schema.sparse):
        columns = sparse.of_feature(owner)
        if feature.type != "vector":
            columns = columns[np.argsort(-sparse.estimates[columns], kind="stable")]
        listed[feature.name] = {"terms": vocabulary.terms(columns)} | {
            key: own[columns].tolist() for key, own in figures.items()
        }
    return listed


def _sparse_terms(file: ModelFile) -> SparseTerms | None:
    if not (features := Schema(file.features).sparse):
        return None
    lists = [file.sparse_terms[own.name] for own in features if own.name in file.sparse_terms]
    sizes = [{len(column) for _, column in own} for own in lists]
    is_vector = any(own.type == "vector" for own in features)
    if sizes != [{own.terms} for own in features] or (is_vector and file.features[1:]):
        raise InvalidInputError("The model's sparse_terms do not match its features.", "invalid_model")
    figures = np.hstack([[own.estimates, own.idf, own.shares, own.means] for own in lists])
    return SparseTerms.of_lists(features, [own.terms for own in lists], figures)


def to_document(model: Model) -> dict[str, Any]:
    """Write all of a model."""
    small = len(model.record.coefficients) <= _MOST_TERMS_WITH_COVARIANCE
    covariance = model.details.covariance() if small else None
    finite = covariance is not None and np.isfinite(covariance).all()
    return model.record.model_dump(mode="json") | {
        **({"sparse_terms": sparse_lists(model)} if model.record.sparse else {}),
        "threshold": model.threshold,
        "report": portable_report(model),
        "covariance": covariance.tolist() if covariance is not None and finite else None,
    }


def from_json(text: bytes, live: Model | None, settings: Settings) -> Model:
    """Read either kind of document."""
    content = parse_json(text or b"{}", settings.max_json_depth)
    if not isinstance(content, dict):
        raise InvalidInputError('A model must be a JSON object, as {"intercept": -1, "coefficients": {"age": 0.04}}.')
    if isinstance(terms := content.get("coefficients"), list | dict):
        settings.check_coefficients(len(terms) + 1)
    # The JSON parser may have made an array of the covariance.
    content = {key: value.tolist() if isinstance(value, np.ndarray) else value for key, value in content.items()}
    try:
        if "features" in content or "format" in content:
            return _from_file(ModelFile.model_validate(content), settings.threshold)
        record = _from_theta(Theta.model_validate(content), live.record if live else None)
        model = foreign_model(record, "uploaded", settings.threshold)
        if live and record.features == live.record.features and (recipe := live.details.report().get("recipe")):
            return model.with_report({"recipe": recipe})  # which the next retrain inherits
        return model
    except ValidationError as error:
        raise not_a_model(error) from None


def _from_theta(theta: Theta, live: ModelRecord | None) -> ModelRecord:
    given = theta.coefficients
    if live is not None:  # the report lists no offset
        given = {own.name: 1.0 for own in live.features if isinstance(own, NumberFeature) and own.offset} | given
    known = {entry.term: entry for entry in live.coefficients} if live else {}
    # An aliased term, which the report leaves out, has the estimate 0.
    alike = given.keys() <= known.keys() and all(term in given or not known[term].estimate for term in known)
    if live is None or live.sparse or not alike:
        given = theta.coefficients
        features = [NumberFeature(name=name) for name in given]
        terms = [Coefficient(term=name, estimate=0) for name in given]
        live = ModelRecord(target="y", classes=(0, 1), features=list(features), intercept=0, coefficients=terms)
    return ModelRecord(
        target=live.target if theta.target is None else theta.target,
        classes=theta.classes or live.classes,
        threshold=theta.threshold,
        features=live.features,
        terms=live.terms,
        intercept=theta.intercept,
        coefficients=[entry.model_copy(update={"estimate": given.get(entry.term, 0.0)}) for entry in live.coefficients],
        decimal=live.decimal,
        missing=live.missing,
    ).in_lowest_format()


def _from_file(file: ModelFile, default_threshold: float) -> Model:
    fields = {name: getattr(file, name) for name in ModelRecord.model_fields} | {"sparse": _sparse_terms(file)}
    record = ModelRecord(**fields | {"provenance": file.provenance.model_copy(update={"threshold_inherited": False})})
    record = record.in_lowest_format()
    plain = foreign_model(record, "uploaded", default_threshold)
    if (report := file.report) is None:
        return plain
    if not _describes(report, plain):
        # Someone has edited the model, and the evidence is for what it was.
        return foreign_model(
            ModelRecord(**fields | {"provenance": {}, "points": None}).in_lowest_format(), "uploaded", default_threshold
        )
    size = 1 + len(record.coefficients)
    if file.covariance is not None and [len(row) for row in file.covariance] != [size] * size:
        raise InvalidInputError(f"The model's covariance must be {size} by {size}.", "invalid_model")
    covariance = None if file.covariance is None else np.array(file.covariance)
    return Model(record, Details(lambda: report, lambda: covariance), default_threshold)


def _describes(report: Report, plain: Model) -> bool:
    own, profile = plain.details.report(), report["profile"]
    reported, actual = (
        {(row["term"], row["estimate"]) for row in each["coefficients"] if row["estimate"]} for each in (report, own)
    )
    reported |= {(name, 1.0) for name in plain.schema.used.keys() - plain.schema.fitted.keys()}
    same = all(dict(report)[key] == dict(own)[key] for key in ("target", "classes", "features"))
    if profile is not None:
        bins = [*profile["numbers"].values(), profile["score"]]
        same &= profile["numbers"].keys() == set(plain.schema.signature.numbers)
        same &= [
            len(profile.get("sparse", {}).get(own.name, ()))
            for own in plain.schema.sparse
            if own.name in profile.get("unseen", {})
        ] == [SPARSE_BINS] * len(plain.schema.sparse)
        same &= min(profile["rows"], profile["sampled_rows"]) > 0
        same &= all(len(each["shares"]) == len(each["edges"]) + 2 for each in bins)
    return same and reported == actual and "method" in report["fit"]
