"""Whether a new version would hurt today's callers."""

import math

from logitd.errors import listed, quoted
from logitd.features.kinds import Feature
from logitd.model.record import ModelRecord
from logitd.tables.spelling import loose

_AUC_DROP = 0.05
_STANDARD_ERRORS = 3
_EVENT_RATE_FACTOR = 2


def harm(new: ModelRecord, live: ModelRecord, *, inherits_threshold: bool) -> str | None:
    """Return the reason to hold a version back, if there is one."""
    if not live.has_target(new.target):
        return f"its target is {quoted(new.target)}, not {quoted(live.target)}"
    if [(label, type(label) is bool) for label in new.classes] != [(old, type(old) is bool) for old in live.classes]:
        return f"its classes, the positive last, are {listed(new.classes)}, not {listed(live.classes)}"
    if reason := _other_features(new.features, live.features):
        return reason
    now, before = new.provenance, live.provenance
    if now.auc is not None and before.auc is not None:
        error = math.hypot(now.auc_std_error or 0.0, before.auc_std_error or 0.0)
        if before.auc - now.auc > max(_AUC_DROP, _STANDARD_ERRORS * error):
            return f"its validated AUC is {now.auc:.3f}, down from {before.auc:.3f}"
    rates = (before.event_rate or 0.0, now.event_rate or 0.0)
    if inherits_threshold and max(rates) > _EVENT_RATE_FACTOR * min(rates) > 0:
        return (
            f"it would inherit the threshold {live.threshold:g} although the event rate has gone from "
            f"{rates[0]:.3g} to {rates[1]:.3g}"
        )
    return None


def _other_features(new: list[Feature], live: list[Feature]) -> str | None:
    names, before = ({loose(feature.name): feature.name for feature in features} for features in (new, live))
    added = [name for key, name in names.items() if key not in before]
    removed = [name for key, name in before.items() if key not in names]
    if added or removed:
        changes = [f"{verb} {listed(own)}" for verb, own in (("add", added), ("lack", removed)) if own]
        return f"its features {' and '.join(changes)}"
    if [loose(feature.name) for feature in new] != [loose(feature.name) for feature in live]:
        return f"its features are in another order: {listed([feature.name for feature in new])}"
    for feature, old in zip(new, live, strict=True):
        if feature.used and not old.used:
            return f"it needs {quoted(feature.name)}, which callers may leave out today"
        if feature.used and feature.type != old.type:
            return f"{quoted(feature.name)} is a {feature.type}, not a {old.type}"
    return None
