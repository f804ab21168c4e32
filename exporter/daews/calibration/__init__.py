"""Stage 5: raw statistics become evidence on one scale, learned from reference windows."""
