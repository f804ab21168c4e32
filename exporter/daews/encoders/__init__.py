"""The GRU and the Transformer as they are served: their inputs, their outputs and their weights."""
