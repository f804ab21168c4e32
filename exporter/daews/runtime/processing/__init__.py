"""Takes closed windows from the journal through the monitors, and commits the results."""
