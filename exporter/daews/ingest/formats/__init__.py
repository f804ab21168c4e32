"""The readers of file and body formats, each of which makes a table of bytes. dispatch.py chooses one."""
