"""The SQLite or PostgreSQL database that holds the journal and everything else that survives a restart."""
