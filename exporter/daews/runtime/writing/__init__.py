"""The way into the journal, for every protocol."""
