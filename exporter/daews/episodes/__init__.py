"""Cells that have a level are grouped into episodes, each with a diagnosis and its wording."""
