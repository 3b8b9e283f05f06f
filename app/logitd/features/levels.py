"""Finds the slot of each value in a category."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np

from logitd.arrays import Indices
from logitd.features.kinds import CategoryFeature
from logitd.tables.rows import Text
from logitd.tables.spelling import level_text, loose, tidy
from logitd.tables.table import Label

NULL = -1
UNSEEN = -2
_BOOLEANS = {"true": "1", "false": "0"}


def by_value(text: str) -> str:
    """Let `1.50` find `1.5`, and `1` find `true`. `007` is a code, and stays itself."""
    key = loose(text)
    if "." in key and key.lstrip("-").replace(".", "", 1).isdigit():
        return key.rstrip("0")
    return _BOOLEANS.get(key, key)


def _by_truth(text: str) -> str:
    """PostgreSQL writes booleans as t and f. Beside any other level, f is only a letter."""
    return {"t": "1", "f": "0"}.get(key := by_value(text), key)


def _are_booleans(levels: Iterable[str]) -> bool:
    return set(map(loose, levels)) in ({"t", "f"}, {"true", "false"})


def class_of(value: str, classes: Sequence[Label]) -> int | None:
    """Find which class a value spells: exactly, else by ever looser spellings."""
    labels = [level_text(label) or "" for label in classes]
    for spell in (tidy, loose, _by_truth if _are_booleans(labels) else by_value):
        if len(found := [index for index, label in enumerate(labels) if spell(label) == spell(value)]) == 1:
            return found[0]
    return None


_SPELLINGS = {"loose": [tidy, loose, by_value], "case_sensitive": [tidy], "exact": []}


def exact_slots(feature: CategoryFeature) -> dict[str, int]:
    """Give each level's slot."""
    return {level: slot for slot, level in enumerate(feature.levels)} | dict.fromkeys(
        feature.pooled, len(feature.levels)
    )


class LevelMatcher:
    """Matches exactly, else by ever looser spellings, as long as only one level has that spelling."""

    def __init__(self, feature: CategoryFeature) -> None:
        self._matching, self._known = feature.matching, exact_slots(feature)
        self._exact: dict[str | None, int] = {None: NULL, **self._known}  # type: ignore[dict-item]
        self._blank = UNSEEN if feature.matching == "exact" else NULL

    @cached_property
    def _spellings(self) -> Sequence[tuple[Callable[[str], str], dict[str, int]]]:
        known, spellings = self._known, []
        is_boolean = self._matching == "loose" and len(known) == 2 and _are_booleans(known)
        for spell in [*_SPELLINGS[self._matching], *[_by_truth] * is_boolean]:
            counts = Counter(keys := [spell(level) for level in known])
            spellings.append(
                (spell, {key: slot for key, slot in zip(keys, known.values(), strict=True) if counts[key] == 1})
            )
        return spellings

    def slots(self, text: Text) -> Indices:
        """Return each row's slot, NULL or UNSEEN."""
        exact, values = self._exact, text.values
        try:
            found = np.fromiter(map(exact.__getitem__, values), np.intp, len(values))
        except KeyError:
            nearest = {value: self.nearest(value or "") for value in set(values).difference(exact)}
            found = np.array([exact[value] if value in exact else nearest[value] for value in values], np.intp)
        return text.per_row(found)

    def nearest(self, value: str) -> int:
        """Return the slot of one value."""
        for spell, known in self._spellings:
            if (slot := known.get(spell(value))) is not None:
                return slot
        return UNSEEN if value.strip() else self._blank
