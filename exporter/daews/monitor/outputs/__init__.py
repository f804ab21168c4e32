"""What a monitor gives out: gauges, snapshots, evidence records, batch verdicts and timelines."""
