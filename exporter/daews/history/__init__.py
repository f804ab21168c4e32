"""What is kept of each window for plots: its summary by cohort and column, merged over time as it ages."""
