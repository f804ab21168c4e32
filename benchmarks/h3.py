"""Whether the grounding score predicts later failures. docs/evaluation.md has the method and the result.

python benchmarks/h3.py grounding_begin_wow.parquet
"""

import sys
from pathlib import Path

from daews.offline.evaluation.grounding_test import run_h3

if __name__ == "__main__":
    print(run_h3(Path(sys.argv[1])).markdown())
