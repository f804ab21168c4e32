"""The write path: parses the rows of every protocol, and commits them to the journal."""
