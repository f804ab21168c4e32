"""Formats the result of a replay as lines for a terminal."""

from collections.abc import Iterator

from daews.config.nearest import listing
from daews.ingest.input_table import describe_rejected
from daews.report.episode_facts import facts
from daews.report.replay_result import ReplayResult, plural, title


def terminal_lines(result: ReplayResult) -> Iterator[tuple[str, str | None]]:
    """Yields each line with its colour."""
    yield f"{result.history.model.name}: {result.extent}", None
    yield f"  {result.calibration_note}", None
    for note in result.notes:
        yield f"  note: {note}", "yellow"
    for release in result.history.releases:
        yield f"  release {release.sentence}", "yellow" if release.state in ("differs", "worse") else None
    if result.rejected:
        yield f"  rejected rows: {describe_rejected(result.rejected)}", "yellow"
        for example in result.examples:
            yield f"    {example}", None
    for alert in result.alerts:
        colour = "red" if alert.level > 2 else "yellow"
        if alert.kind == "quality":
            colour = "magenta"
        yield f"\n{title(alert)} ({alert.diagnosis}): {result.span(alert)}", colour
        yield f"  {alert.summary}", None
        features = f"; features: {listing(alert.features, 5)}" if alert.features else ""
        yield f"  cohorts: {listing(alert.cohorts, 5)}{features}; since {result.since(alert)}", None
        yield f"  fired: {result.notifications(alert)}", None
        yield "  " + "; ".join(f"{name.lower()}: {text}" for name, text in facts(alert).items()), None
        yield f"  next: {alert.next_step}", None
    counts = (
        plural(result.count("drift"), "drift alert"),
        plural(result.count("quality"), "data-quality incident"),
        plural(len(result.weak_signals), "weak signal"),
    )
    yield f"\n{', '.join(counts)}. Drift was scored in {result.scored_share:.0%} of the windows.", None
    if result.history.sensitivity:
        yield result.history.sensitivity, "yellow"
    unnotified = f" {plural(len(result.unnotified), 'movement')} did not fire." if result.unnotified else ""
    yield f"{plural(result.notification_count, 'notification')} would have been sent.{unnotified}", None
