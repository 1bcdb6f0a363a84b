"""The HTML. Every page carries its own styles, scripts and pictures, and its policy forbids it to load anything."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, date, datetime, timedelta
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from proctor.ledger.rollups import FORGOTTEN
from proctor.storage.store import Store
from proctor_integrations.dashboard import wording
from proctor_integrations.dashboard.filters import Filters
from proctor_integrations.dashboard.overview import LONGEST_LIST, Overview, read_overview
from proctor_integrations.dashboard.traces import Trace, Traces

QUESTIONS_ON_A_PAGE = 20
QUESTIONS_IN_AN_EXPORT = 100


def _asset(name: str) -> str:
    return (files(__package__) / "static" / name).read_text(encoding="utf-8")


def _hashed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _is_a_date(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


_STYLE = _asset("style.css")
_SCRIPT = "\n".join(
    [f"/*\n{_asset('vendor/chart.LICENSE.md')}*/", *map(_asset, ("vendor/chart.js", "state.js", "overview.js"))]
)
CONTENT_POLICY = (
    f"default-src 'none'; script-src {_hashed(_SCRIPT)}; style-src {_hashed(_STYLE)}; img-src data:; "
    "base-uri 'none'; form-action 'self'"
)

_templates = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_templates.globals |= {"style": _STYLE, "script": _SCRIPT, "content_policy": CONTENT_POLICY, "forgotten": FORGOTTEN}
_templates.globals |= {"reasons": wording.REASONS, "unjudged": wording.UNJUDGED, "longest_list": LONGEST_LIST}
_templates.globals["told_apart"] = wording.told_apart
_templates.filters["weighed"] = wording.weighed
_templates.tests["a_date"] = _is_a_date
for _form in (wording.dollars, wording.number, wording.compact, wording.duration, wording.percent, wording.shortened):
    _templates.filters[_form.__name__] = _form


def overview_page(store: Store, filters: Filters) -> str:
    return _overview(read_overview(store, filters, QUESTIONS_ON_A_PAGE), filters, live=True)


def exported_page(store: Store, traces: Traces, filters: Filters) -> str:
    overview = read_overview(store, filters, QUESTIONS_IN_AN_EXPORT)
    found = [trace for question in overview.questions if (trace := traces.read(question.id))]
    return _overview(overview, filters, live=False, traces=found)


def trace_page(trace: Trace, filters: Filters) -> str:
    return _render("question.html", trace=trace, filters=filters)


def refused_page(filters: Filters, problem: str) -> str:
    """The form as it was filled in, and what is wrong with it."""
    return _render("refused.html", filters=filters, problem=problem, live=True, periods=_periods())


def error_page(title: str, cure: str) -> str:
    return _render("error.html", title=title, cure=cure)


def _overview(overview: Overview, filters: Filters, *, live: bool, traces: Sequence[Trace] = ()) -> str:
    now, asked = datetime.now(UTC), overview.asked
    for_script = {
        "points": [asdict(point) for point in overview.timeline.points],
        "whatIf": vars(overview.what_if) | {"pricings": [vars(pricing) for pricing in overview.what_if.pricings]},
        "logged": {"rate": overview.costs.escalation_rate, "usd": None if asked.usd is None else float(asked.usd)},
    }
    page = {"filters": filters, "live": live, "traces": traces, "now": now, "periods": _periods(), "data": for_script}
    return _render("overview.html", **vars(overview), **page)


def _periods() -> dict[str, str | None]:
    since = {days: (datetime.now(UTC).date() - timedelta(days - 1)).isoformat() for days in (1, 7, 30)}
    return {"Today": since[1], "7 days": since[7], "30 days": since[30], "All time": None}


def _render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)
