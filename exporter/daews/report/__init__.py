"""Presents the result of a replay: as terminal lines, alerts.json and report.html."""
