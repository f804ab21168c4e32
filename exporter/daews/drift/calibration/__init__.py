"""Raw statistics become evidence on one scale, learned from reference windows."""
