"""Files and request bodies of any format become one kind of batch."""
