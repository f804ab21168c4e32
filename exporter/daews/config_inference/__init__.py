"""Infers a model's config from its data, for `daews init` and the Python API.

draft.py gives each column a role. guess.py returns the result as settings. project.py writes it as YAML,
after trial.py has tried it on the reference.
"""
