"""Frozen dataclasses from plain mappings, as recipes and model files hold them."""

from __future__ import annotations

import dataclasses
import difflib
import math
import types
import typing
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeVar

from uw_perception.errors import UserError

T = TypeVar("T")


def nearest(name: str, known: Iterable[str]) -> str:
    """End a message about an unknown name with the likeliest one, or with all of them."""
    choices = sorted(known)
    close = difflib.get_close_matches(name, choices, 1)
    return f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(choices)}"


def bounded(default: T, low: float, high: float = math.inf) -> T:
    """A dataclass field whose number, or each of whose numbers, must lie in [low, high]."""
    return dataclasses.field(default=default, metadata={"range": (low, high)})


def updated(base: T, changes: Mapping[str, Any], prefix: str = "") -> T:
    """Copy the dataclass ``base`` with ``changes``, checking names, types and ranges. Sections merge."""
    if not isinstance(changes, Mapping):
        raise UserError(f"'{prefix.rstrip('.')}' must be a section of fields, not {changes!r}")
    hints = typing.get_type_hints(type(base))
    fields = {field.name: field for field in dataclasses.fields(base)}  # type: ignore[arg-type]
    values: dict[str, Any] = {}
    for name, value in changes.items():
        if name not in fields:
            paths = _paths(base, prefix)
            moved = [path for path in paths if path.endswith(f".{name}")]  # the right name in the wrong section
            raise UserError(f"unknown field '{prefix}{name}': {nearest(f'{prefix}{name}', moved or paths)}")
        current = getattr(base, name)
        if dataclasses.is_dataclass(current):
            values[name] = updated(current, value, f"{prefix}{name}.")
            continue
        values[name] = value = _checked(value, hints[name], prefix + name)
        if isinstance(current, dict):
            values[name] = merged(current, value)
        if "range" in fields[name].metadata and value is not None:
            low, high = fields[name].metadata["range"]
            if not all(low <= number <= high for number in (value if isinstance(value, tuple) else [value])):
                limits = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
                raise UserError(f"'{prefix}{name}' must be {limits}, not {value}")
    return dataclasses.replace(base, **values)  # type: ignore[type-var]


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Lay one nested mapping over another."""
    result = dict(base)
    for name, value in changes.items():
        both = isinstance(value, Mapping) and isinstance(result.get(name), Mapping)
        result[name] = merged(result[name], value) if both else value
    return result


def _paths(section: Any, prefix: str) -> list[str]:
    paths = []
    for field in dataclasses.fields(section):
        paths.append(prefix + field.name)
        if dataclasses.is_dataclass(value := getattr(section, field.name)):
            paths += _paths(value, f"{prefix}{field.name}.")
    return paths


def _checked(value: Any, hint: Any, name: str) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):  # always "X | None"
        return None if value is None else _checked(value, arguments[0], name)
    if origin is Literal:
        if value not in arguments:
            raise UserError(f"'{name}' cannot be {value!r}: {nearest(str(value), arguments)}")
        return value
    if origin is tuple:
        any_length = arguments[-1] is Ellipsis
        if not isinstance(value, (list, tuple)) or not (any_length or len(value) == len(arguments)):
            raise UserError(f"'{name}' must be a list{'' if any_length else f' of {len(arguments)}'}, not {value!r}")
        return tuple(_checked(item, arguments[0], name) for item in value)
    if hint is float and type(value) in (int, str):  # YAML reads 1e-4 as text
        try:
            return float(value)
        except ValueError:
            pass
    if type(value) is not (origin or hint):
        kinds = {bool: "true or false", int: "a whole number", float: "a number", str: "text", dict: "a section"}
        raise UserError(f"'{name}' must be {kinds[origin or hint]}, not {value!r}")
    return value
