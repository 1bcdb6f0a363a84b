"""A turn's metadata, and the filter on it."""

import math
from collections.abc import Mapping
from numbers import Integral, Real

from proctor.errors import InputError
from proctor.storage.records import Metadata, Value
from proctor.storage.scope import MOST_LABELS, labels_for
from proctor_graphs.arguments.identifiers import name


def metadata(value: object) -> Metadata:
    checked = _fields("metadata", value)
    if (count := sum(len(labels_for(*item)) for item in checked.items())) > MOST_LABELS:
        raise InputError(f"metadata has {count} values, and a turn may have {MOST_LABELS}. Keep those you filter on.")
    return checked


def where(value: object) -> Metadata:
    checked = _fields("where", value)
    if missing := [key for key, wanted in checked.items() if wanted is None]:
        raise InputError(f"where[{missing[0]!r}] is None. Give a value, or leave the name out to allow any.")
    return checked


def _fields(what: str, value: object) -> Metadata:
    if not isinstance(value, Mapping | None):
        raise InputError(f'{what} must map names to values, such as {{"site": "north"}}; got {value!r}.')
    return {name(f"each name in {what}", key): _values(f"{what}[{key!r}]", it) for key, it in (value or {}).items()}


def _values(what: str, value: object) -> Value | list[Value] | None:
    if isinstance(value, list | tuple | set | frozenset):
        values = [_value(what, item) for item in value]
        return sorted(values, key=repr) if isinstance(value, set | frozenset) else values
    return None if value is None else _value(what, value)


def _value(what: str, value: object) -> Value:
    if isinstance(value, str):
        return value and name(what, value)
    if isinstance(value, bool):
        return value
    if isinstance(value, Real) and (isinstance(value, Integral) or math.isfinite(value)):
        return int(value) if isinstance(value, Integral) else float(value)
    raise InputError(
        f"{what} must be a string, a finite number, True or False, or a list of those; got {value!r}. "
        "Convert a date or a UUID with str()."
    )
