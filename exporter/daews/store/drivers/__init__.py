"""Connections to SQLite and PostgreSQL, and the deadlines that keep a hung store from blocking daews."""
