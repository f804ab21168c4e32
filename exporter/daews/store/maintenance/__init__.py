"""Backup, repair and retention."""
