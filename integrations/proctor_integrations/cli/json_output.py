"""Printing for programs: one JSON document, alone on stdout, with the library's own field names."""

import base64
import json
from dataclasses import fields, is_dataclass
from datetime import datetime
from decimal import Decimal

import typer

from proctor.costs.usage import Usage


def print_json(result: object) -> None:
    """The text is ASCII, so it holds no control codes and reads the same in every locale."""
    typer.echo(json.dumps(result, default=_encode, indent=2))


def _encode(value: object) -> object:
    if isinstance(value, Usage):
        return {"tokens": value.tokens, "input_tokens": value.input_tokens, **vars(value)}
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    raise TypeError(f"{type(value).__name__} has no JSON form.")
