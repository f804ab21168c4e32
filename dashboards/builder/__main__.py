"""Writes each dashboard beside this package, or into the folder given."""

import sys
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from . import cohort, health, overview, quality

folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1]
for module in (overview, cohort, quality, health):
    built = module.build()
    (folder / f"{built.uid}.json").write_text(JSONEncoder(sort_keys=True, indent=2).encode(built) + "\n")
