"""Writes the tables of the ablations, and tests hypotheses H1 and H2 by rules that were fixed beforehand."""

from collections.abc import Iterator, Sequence
from typing import Any

from benchmarks.ablations.methods import BESIDE, COMPLETE, STATISTICAL, AblationFigures, AblationRow
from daews.offline.evaluation.bootstrap import Estimate, difference

_COLUMNS = {
    "false_alert_rate": ("false alerts", ".1f"),
    "recall": ("recall", ".0%"),
    "delay": ("delay", "zg"),
    "gradual_delay": ("gradual delay", "zg"),
    "early": ("early", ".0%"),
    "ece": ("ECE", ".3f"),
    "class_accuracy": ("class", ".0%"),
}
_BURDEN = 1.25  # times the baseline's alerts; more is unacceptable


def _cell(found: Estimate, form: str) -> str:
    if found.value is None:
        return ""
    if found.low is None or found.high is None:
        return f"{found.value:{form}}"
    low, high = (
        f"{round(each, 1 if form == 'zg' else 3):{form}}".removesuffix("%")
        for each in (found.low, found.high)
    )
    return f"{found.value:{form}} ({low} to {high})"


def _table(head: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, ["---"] * len(head), *lines))


def _verdict(gain: Estimate, *, provided: bool = True) -> str:
    if gain.low is None or gain.high is None:
        return "too few streams"
    return "supported" if gain.low > 0 and provided else "contradicted" if gain.high < 0 else "not shown"


def _hypotheses(complete: AblationFigures, other: AblationFigures) -> list[str]:
    sooner, more = (
        difference(other["delay"], complete["delay"]),
        difference(complete["recall"], other["recall"]),
    )
    acceptable = (complete["alerts"].value or 0) <= _BURDEN * (other["alerts"].value or 0)
    return [_cell(sooner, "zg"), _verdict(sooner), _cell(more, "z.1%"), _verdict(more, provided=acceptable)]


def _targets(complete: AblationFigures, statistical: AblationFigures) -> Iterator[list[str]]:
    half = (statistical["gradual_delay"].value or 0) / 2
    for title, name, limit, sign in (
        ("median delay on gradual events", "gradual_delay", half, -1),
        ("events with a precursor warned of before onset", "early", 0.5, 1),
        ("ECE", "ece", 0.05, -1),
        ("class right", "class_accuracy", 0.85, 1),
    ):
        found, form = complete[name], _COLUMNS[name][1]
        met = found.value is not None and sign * (found.value - limit) >= 0
        wanted = f"at {'least' if sign > 0 else 'most'} {limit:{form}}"
        yield [title, wanted, _cell(found, form), "met" if met else "missed"]


def markdown(rows: Sequence[AblationRow]) -> str:
    parts = []
    for suite in rows[0].figures:
        found = {each.method: each.figures[suite] for each in rows}
        figures = [
            [method, *(_cell(row[name], form) for name, (_, form) in _COLUMNS.items())]
            for method, row in found.items()
        ]
        comparisons = [
            [method, *_hypotheses(found[COMPLETE], row)]
            for method, row in found.items()
            if method != COMPLETE
        ]
        comparisons.append(
            ["(beside the detectors, against them alone)", *_hypotheses(found[BESIDE], found[STATISTICAL])]
        )
        parts += [
            f"## {suite}: {found[COMPLETE]['recall'].count} drift events",
            _table(["method", *(title for title, _ in _COLUMNS.values())], figures),
            _table(["complete, against", "windows sooner", "H1", "more recall", "H2"], comparisons),
            _table(["target", "wanted", "measured", ""], list(_targets(found[COMPLETE], found[STATISTICAL]))),
        ]
    return "\n\n".join(parts) + "\n"


def as_json(rows: Sequence[AblationRow]) -> dict[str, Any]:
    return {
        suite: {
            row.method: {name: each.as_json() for name, each in row.figures[suite].items()} for row in rows
        }
        for suite in rows[0].figures
    }
