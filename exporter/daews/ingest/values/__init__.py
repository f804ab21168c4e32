"""One module for each type of column: its raw values become the batch's."""
