"""What a replay shows: terminal lines, alerts.json and report.html."""
