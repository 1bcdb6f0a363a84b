"""Costs and questions as CSV. An unknown amount of dollars is the word "unknown"."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import fields
from decimal import Decimal

from proctor.ledger.questions import Question
from proctor.ledger.report import Costs, Totals

_FIGURES = [field.name for field in fields(Totals)]
_OF_THE_TOTAL = [field.name for field in fields(Costs) if field.name not in _FIGURES and "by_" not in field.name]
_OF_A_QUESTION = ["operation", "model", "rung", "escalated", "reason", "confidence", "threshold", "latency_ms"]
_OF_ITS_USAGE = ["tokens", "text_tokens", "image_tokens", "cached_tokens", "output_tokens", "usd", "estimated"]
# Where a cell could begin with one of these, a spreadsheet runs it. Some locales split cells at semicolons.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@＝＋－＠])")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def as_csv(costs: Costs) -> str:
    """One row for the total, which alone has the rates, and one for each group of each breakdown."""
    rows: list[list[object]] = [["breakdown", "name", *_FIGURES, *_OF_THE_TOTAL]]
    rows.append(["total", "", *_cells(costs, _FIGURES + _OF_THE_TOTAL)])
    for name, groups in vars(costs).items():
        if name.startswith("by_"):
            for group, totals in groups.items():
                rows.append([name.removeprefix("by_"), group, *_cells(totals, _FIGURES), *[""] * len(_OF_THE_TOTAL)])
    return "".join(map(_line, rows))


def question_lines(questions: Iterable[Question]) -> Iterator[str]:
    """The header, and then a row for each question."""
    yield _line(["id", "time", "user", "question", *_OF_A_QUESTION, *_OF_ITS_USAGE])
    for it in questions:
        asked = [it.id, it.at.isoformat(timespec="seconds"), it.user or "", it.text or ""]
        yield _line([*asked, *_cells(it, _OF_A_QUESTION), *_cells(it.usage, _OF_ITS_USAGE)])


def _cells(source: object, names: list[str]) -> list[object]:
    values = (getattr(source, name) for name in names)
    return ["unknown" if value is None else f"{value:f}" if isinstance(value, Decimal) else value for value in values]


def _line(cells: list[object]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(_as_text(cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue()


def _as_text(cell: str) -> str:
    return _FORMULA.sub(r"\1'", _CONTROL.sub(lambda match: ascii(match[0])[1:-1], cell))
