"""Draws the status page. All text goes through `_tag`, which escapes whatever is not already markup."""

import base64
import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from html import escape
from importlib.resources import files

from surefoot.gateway.monitor.conversations import ContextUse
from surefoot.gateway.monitor.status import BackendStatus, Status
from surefoot.gateway.trials import wording
from surefoot.gateway.trials.decisions import TrialStatus


class _Markup(str):
    pass


def render(status: Status) -> str:
    trials = [_trial(trial) for trial in status.trials] or [_section("Canary", _note("None is on trial."))]
    recent = _section("Recent conversations", _conversations(status.conversations))
    sections = [
        _tiles(status),
        _section("Backends", _backends(status.backends)),
        *trials,
        _tag("div", recent, _section("Guard", *_guard(status)), kind="pair"),
    ]
    return _template().replace("<main></main>", _tag("main", *sections))


@cache
def security_policy() -> str:
    """The page may run its own script and style, and ask its own gateway; nothing else."""
    digests = {
        name: base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
        for name, source in re.findall(r"<(script|style)>(.*?)</\1>", _template(), re.DOTALL)
    }
    own = "; ".join(f"{name}-src 'sha256-{digest}'" for name, digest in digests.items())
    return f"default-src 'none'; {own}; connect-src 'self'; img-src data:; frame-ancestors 'none'"


@cache
def _template() -> str:
    return files(__package__).joinpath("page.html").read_text("utf-8")


def _tiles(status: Status) -> _Markup:
    last_minute = status.throughput[-60 // status.throughput_step_seconds :]
    active = sum(backend.active for backend in status.backends)
    rates = status.rates
    tiles = [
        ("Tokens a second", f"{sum(last_minute) / len(last_minute):,.1f}", _sparkline(status.throughput)),
        ("Decode speed", _number(rates.decode_speed), _note("tokens/s in one stream")),
        ("Cache hits", _share(rates.cache_hit_rate), _note("of prompt tokens")),
        ("Draft acceptance", _share(rates.draft_acceptance), _note("of drafted tokens")),
        ("Turns", f"{sum(status.turns.values()):,}", _note(f"{active} in hand, {status.waiting} waiting")),
    ]
    cards = (_section(title, _tag("strong", figure), detail) for title, figure, detail in tiles)
    return _tag("div", *cards, kind="tiles")


def _backends(backends: Sequence[BackendStatus]) -> _Markup:
    headings = ("Server", "State", "Pool", "Model", "Window", "Busy", "Turns", "Tokens/s", "Cache hits", "Drafts")
    rows = [
        (
            backend.name,
            _badge(backend.state, backend.state),
            ", ".join(backend.pools),
            (backend.model or "–").rpartition("/")[2],
            _number(backend.window),
            f"{backend.active} / {backend.slots or '–'}",
            _number(sum(backend.turns.values())),
            _number(backend.rates.decode_speed),
            _gauge(backend.rates.cache_hit_rate),
            _share(backend.rates.draft_acceptance),
        )
        for backend in backends
    ]
    return _table(headings, rows)


def _trial(trial: TrialStatus) -> _Markup:
    evidence = trial.evidence
    summary = _tag("p", _badge(wording.STATES[trial.state], trial.state), f" {trial.candidate}: {evidence.reason}.")
    rows = [(*wording.cells(each)[:-1], _badge(each.verdict, each.verdict)) for each in evidence.comparisons]
    title = "Canary" if trial.kind == "canary" else "New profile"
    return _section(title, summary, _note(wording.sample(trial)), _table(wording.HEADINGS, rows) if rows else "")


def _conversations(conversations: Sequence[ContextUse]) -> _Markup:
    rows = [
        (
            use.id[:8],
            _number(use.turns),
            _number(use.tokens),
            _gauge(use.window_use),
            _gauge(use.cache_hit_rate),
            f"{_words(use.last_miss.cause)}, turn {use.last_miss.turn}" if use.last_miss.turn > 1 else "–",
        )
        for use in conversations
    ]
    return _table(("Id", "Turns", "Tokens", "Window use", "Cache hits", "Last miss"), rows) if rows else _note("None.")


def _guard(status: Status) -> list[_Markup]:
    unfinished = {result: count for result, count in status.turns.items() if result != "ok"}
    return [
        _counts("Repaired", status.repairs),
        _counts("Asked again", status.retries),
        _counts("Unfinished attempts", unfinished),
    ]


def _counts(title: str, counts: Mapping[str, int]) -> _Markup:
    rows = [(_words(kind), _number(count)) for kind, count in sorted(counts.items(), key=lambda item: -item[1])]
    return _table((title, _number(sum(counts.values()))), rows, kind="counts")


def _sparkline(values: Sequence[float]) -> _Markup:
    top = max(values) or 1
    points = " ".join(f"{x},{29 - 28 * value / top:.1f}" for x, value in enumerate(values))
    return _Markup(
        f'<svg viewBox="0 0 {len(values) - 1} 30" preserveAspectRatio="none" role="img" '
        f'aria-label="The last ten minutes"><polyline points="{points}"/></svg>'
    )


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]], kind: str = "") -> _Markup:
    head = _tag("tr", *(_tag("th", heading) for heading in headings))
    return _tag("table", head, *(_tag("tr", *(_tag("td", cell) for cell in row)) for row in rows), kind=kind)


def _section(title: str, *content: str) -> _Markup:
    return _tag("section", _tag("h2", title), *content)


def _note(text: str) -> _Markup:
    return _tag("p", text, kind="note")


def _badge(text: str, state: str) -> _Markup:
    return _tag("span", text, kind=f"badge {state}")


def _gauge(share: float | None) -> str:
    return _share(share) if share is None else _Markup(f'<progress value="{share:.3f}"></progress>{_share(share)}')


def _share(share: float | None) -> str:
    return "–" if share is None else f"{share:.0%}"


def _number(value: float | None) -> str:
    return "–" if value is None else f"{value:,.0f}"


def _words(name: str) -> str:
    return name.replace("_", " ")


def _tag(name: str, *content: str, kind: str = "") -> _Markup:
    inner = "".join(part if isinstance(part, _Markup) else escape(part) for part in content)
    attribute = f' class="{escape(kind)}"' if kind else ""
    return _Markup(f"<{name}{attribute}>{inner}</{name}>")
