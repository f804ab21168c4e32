"""Speed and memory, through the interfaces that users call. Linux only. `make bench` runs them all."""
