"""Runs the named benchmarks, or all, each in a process of its own on one core."""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.speed.measuring import ONE_THREAD, THIS_CHECKOUT, on_one_core

HERE = Path(__file__).parent
NAMES = sorted(path.stem for path in HERE.glob("*.py") if '__name__ == "__main__"' in path.read_text())
NAMES.remove("__main__")

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"there is no benchmark {min(unknown)!r}; choose from {', '.join(NAMES)}")
environment = os.environ | ONE_THREAD | THIS_CHECKOUT
failed = []
for name in sys.argv[1:] or NAMES:
    print(f"\n## {name}", flush=True)
    command = [sys.executable, "-m", f"benchmarks.speed.{name}"]
    if subprocess.run(command, env=environment, preexec_fn=on_one_core, check=False).returncode:
        failed.append(name)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
