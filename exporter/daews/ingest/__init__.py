"""Stage 1: files and request bodies of any format become one kind of batch."""
