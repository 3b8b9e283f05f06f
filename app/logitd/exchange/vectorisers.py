"""Turns scikit-learn's CountVectorizer and TfidfVectorizer into text features, and a wide classifier into a vector."""

import re
from typing import Any, NamedTuple

import numpy as np

from logitd.arrays import Array
from logitd.features.kinds import Analyser, SparseFeature
from logitd.model.sparse_terms import SparseTerms
from logitd.tables.rows import VECTOR


class Vectorised(NamedTuple):
    """The steps that a column of text goes through, and where its terms begin among the classifier's columns."""

    counter: Any
    weigher: Any
    """What has the settings of tf-idf, if anything does."""
    first: int = 0


def unsupported(vectorised: Vectorised) -> str | None:
    """Name a setting that cannot be imported."""
    counter, weigher, _ = vectorised
    found = {
        f"analyzer={counter.analyzer!r}": counter.analyzer != "word",
        "a tokenizer": counter.tokenizer is not None,
        "a preprocessor": counter.preprocessor is not None,
        "a function as strip_accents": callable(counter.strip_accents),
        f"input={counter.input!r}": counter.input != "content",
        "norm='l1'": weigher is not None and weigher.norm == "l1",
    }
    return next((name for name, is_given in found.items() if is_given), None)


def text_feature(name: str, vectorised: Vectorised) -> SparseFeature:
    """Describe a column that is cut into terms as the vectoriser does it."""
    counter, weigher, _ = vectorised
    analyser = Analyser(
        pattern=re.compile(counter.token_pattern),
        lowercase=counter.lowercase,
        accents=counter.strip_accents or "keep",
        stop_words=sorted(counter.get_stop_words() or ()),
        ngrams=counter.ngram_range,
    )
    return SparseFeature(
        name=name,
        type="text",
        nullable=True,
        terms=len(counter.vocabulary_),
        counts="binary" if counter.binary else "log" if weigher is not None and weigher.sublinear_tf else "raw",
        unit_length=weigher is not None and weigher.norm == "l2",
        analyser=analyser,
    )


def text_terms(columns: list[tuple[SparseFeature, Vectorised]], slopes: Array) -> SparseTerms:
    """Take the coefficients of the columns of text."""
    columns = sorted(columns, key=lambda pair: pair[0].name)
    terms, figures = [], []
    for feature, (counter, weigher, first) in columns:
        terms.append(counter.get_feature_names_out().tolist())
        idf = weigher.idf_ if weigher is not None and weigher.use_idf else np.ones(feature.terms)
        figures.append([slopes[first : first + feature.terms], idf, *np.zeros((2, feature.terms))])
    return SparseTerms.of_lists([feature for feature, _ in columns], terms, np.hstack(figures))


def as_vector(slopes: Array) -> tuple[SparseFeature, SparseTerms]:
    """Take the coefficients of a classifier that was fitted to a wide matrix."""
    feature = SparseFeature(name=VECTOR, type="vector", terms=len(slopes))
    return feature, SparseTerms.of_lists([feature], [], np.vstack([slopes, np.zeros((3, len(slopes)))]))


def random_texts(counter: Any, count: int, random: np.random.Generator) -> list[str]:
    """Make up texts of known terms, in several letter cases, among words that are not known."""
    terms = [*counter.get_feature_names_out().tolist()]
    odd = ["Élan", "THE", "a", "x_9", "ﬁn", "naïve,", "qqzzy!"]
    texts = (
        [*(terms[at] for at in random.integers(len(terms), size=size)), *odd[: size % 8]]
        for size in random.integers(12, size=count)
    )
    return [" ".join([*own, *own[:2]]).title() if len(own) % 3 else " ".join(own) for own in texts]
