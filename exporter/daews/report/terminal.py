"""A replay's result as lines for a terminal."""

from collections.abc import Iterator

from daews.config.nearest import listing
from daews.ingest.parsed import describe_rejected
from daews.report.replay_result import ReplayResult, plural, title


def terminal_lines(outcome: ReplayResult) -> Iterator[tuple[str, str | None]]:
    """Each line with its colour."""
    yield f"{outcome.history.model.name}: {outcome.extent}", None
    yield f"  {outcome.promise}", None
    for note in outcome.notes:
        yield f"  note: {note}", "yellow"
    for each in outcome.history.releases:
        yield f"  release {each.sentence}", "yellow" if each.state in ("differs", "worse") else None
    if outcome.rejected:
        yield f"  rejected rows: {describe_rejected(outcome.rejected)}", "yellow"
        for example in outcome.examples:
            yield f"    {example}", None
    for alert in outcome.alerts:
        colour = "magenta" if alert.kind == "quality" else "red" if alert.level > 2 else "yellow"
        yield f"\n{title(alert)} ({alert.diagnosis}): {outcome.span(alert)}", colour
        yield f"  {alert.summary}", None
        features = f"; features: {listing(alert.features, 5)}" if alert.features else ""
        yield f"  cohorts: {listing(alert.cohorts, 5)}{features}; since {outcome.since(alert)}", None
        yield f"  next: {alert.next_step}", None
    counts = (
        plural(outcome.count("drift"), "drift alert"),
        plural(outcome.count("quality"), "data-quality incident"),
        plural(len(outcome.weak_signals), "weak signal"),
    )
    yield f"\n{', '.join(counts)}. Drift was scored in {outcome.scored_share:.0%} of the windows.", None
