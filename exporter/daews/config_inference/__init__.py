"""Infers a commented config from a data file, for `daews init`.

project.py runs the steps, draft.py gives each column a role, and config_text.py writes the YAML.
"""
