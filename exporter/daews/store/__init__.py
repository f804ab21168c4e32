"""The journal and everything else that survives a restart."""
