"""Starts the long stories first, so that no worker is left alone with one at the end."""

pytest_plugins = ["support.programs", "support.quick"]

_LONGEST_FIRST = (
    "outside",
    "e2e",
    "helm",
    "production",
    "faults",
    "sidecar",
    "releases",
    "grounding",
    "rules",
    "encoders",
)


def pytest_collection_modifyitems(items):
    rank = {folder: position for position, folder in enumerate(_LONGEST_FIRST)}
    items.sort(key=lambda item: rank.get(item.path.parent.name, len(rank)))
