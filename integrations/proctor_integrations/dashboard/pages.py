"""The HTML. Every page carries its own styles, scripts and pictures, and its policy forbids it to load anything."""

import base64
import hashlib
import tomllib
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, date, datetime
from decimal import Decimal
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from proctor.costs.usage import written
from proctor.ledger.rollups import FORGOTTEN
from proctor.storage.store import Store
from proctor_integrations.dashboard.filters import PERIODS, Filters
from proctor_integrations.dashboard.overview import LONGEST_LIST, Overview, read_overview
from proctor_integrations.dashboard.traces import Trace, Traces

_QUESTIONS_ON_A_PAGE = 20
_QUESTIONS_IN_AN_EXPORT = 100


def overview_page(store: Store, filters: Filters) -> str:
    return _overview(read_overview(store, filters, _QUESTIONS_ON_A_PAGE), filters, live=True)


def exported_page(store: Store, traces: Traces, filters: Filters) -> str:
    overview = read_overview(store, filters, _QUESTIONS_IN_AN_EXPORT)
    found = [trace for question in overview.questions if (trace := traces.read(question.id))]
    return _overview(overview, filters, live=False, traces=found)


def question_page(trace: Trace, filters: Filters) -> str:
    return _render("question.html", trace=trace, filters=filters)


def refused_page(filters: Filters, problem: str) -> str:
    """The form as it was filled in, and what is wrong with it."""
    return _render("error.html", title="What memory costs", cure=problem, filters=filters)


def error_page(title: str, cure: str) -> str:
    return _render("error.html", title=title, cure=cure, filters=None)


def _overview(overview: Overview, filters: Filters, *, live: bool, traces: Sequence[Trace] = ()) -> str:
    asked, evaluated = overview.asked, overview.evaluation.points if overview.evaluation else []
    for_script = {
        "points": [asdict(point) for point in overview.timeline.points],
        "whatIf": asdict(overview.what_if),
        "logged": {"rate": overview.costs.escalation_rate, "usd": None if asked.usd is None else float(asked.usd)},
        "evaluated": [point._asdict() for point in sorted(evaluated)],
    }
    page = {"filters": filters, "live": live, "traces": traces, "now": datetime.now(UTC), "data": for_script}
    return _render("overview.html", **vars(overview), **page)


def _render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)


def dollars(usd: Decimal | float | None, estimated: bool = False) -> str:
    return written(usd, "≈" if estimated else "")


def number(count: float, estimated: bool = False) -> str:
    size, suffix = next(((size, name) for size, name in ((1e9, "B"), (1e6, "M")) if abs(count) >= size), (1, ""))
    return f"{'≈' if estimated else ''}{count / size:,.{1 if suffix else 0}f}{suffix}"


def percent(share: float, places: int = 1) -> str:
    return f"{share:.{places}%}"


def duration(milliseconds: float) -> str:
    return f"{milliseconds / 1000:,.1f} s" if milliseconds >= 1000 else f"{milliseconds:.0f} ms"


def shortened(name: str, most: int = 28) -> str:
    """Cut in the middle, because names often differ only at the end."""
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def told_apart(confidence: float, threshold: float) -> tuple[str, str]:
    """As percentages, with as many digits as it takes for two that differ to look different."""
    pairs = [(percent(confidence, places), percent(threshold, places)) for places in range(16)]
    return next((pair for pair in pairs if pair[0] != pair[1]), pairs[0])


def _is_a_date(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


def _asset(name: str) -> str:
    return (files(__package__) / "static" / name).read_text(encoding="utf-8")


def _hashed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


_STYLE = _asset("style.css")
_SCRIPT = f"/*\n{_asset('vendor/chart.LICENSE.md')}*/\n{_asset('vendor/chart.js')}\n{_asset('overview.js')}"
CONTENT_POLICY = (
    f"default-src 'none'; script-src {_hashed(_SCRIPT)}; style-src {_hashed(_STYLE)}; img-src data:; "
    "base-uri 'none'; form-action 'self'"
)
WORDING = tomllib.loads(_asset("wording.toml"))

_templates = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_templates.globals |= {"style": _STYLE, "script": _SCRIPT, "content_policy": CONTENT_POLICY, "wording": WORDING}
_templates.globals |= {"forgotten": FORGOTTEN, "longest_list": LONGEST_LIST, "periods": PERIODS}
_templates.filters |= {form.__name__: form for form in (dollars, number, percent, duration, shortened, told_apart)}
_templates.tests["a_date"] = _is_a_date
