"""`daews.compare` with its HTML, beside Evidently's drift report with its HTML, on the same pandas frames.

Each frame has 25 numeric and 5 categorical columns, of which one moves. Each tool first compares 200 rows, so
that neither is timed while it imports. Arguments replace the numbers of rows.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.speed.peers import number_from, peer

SIZES = (1000, 100_000, 10_000_000)
PEER_SECONDS = 300  # On the largest frames Evidently had not finished after 17 minutes.
TIMED = """
import sys, time, numpy as np, pandas as pd
rows, path = int(sys.argv[1]), sys.argv[2]
rng, names = np.random.default_rng(0), np.array(list("abcdefg"), object)
def frame(count, shift):
    numbers = {{f"x{{n}}": rng.normal(shift * (n == 0), 1, count) for n in range(25)}}
    categories = {{f"c{{n}}": names[rng.integers(0, 7, count)] for n in range(5)}}
    return pd.DataFrame(numbers | categories, copy=False)
{report}
report(frame(200, 0), frame(200, 0.5))
frames = frame(rows, 0), frame(rows, 0.5)
start = time.process_time()
report(*frames)
print(time.process_time() - start)
"""
DAEWS = """
import daews
def report(reference, current):
    daews.compare(reference, current).save_html(path)
"""
EVIDENTLY = """
from evidently import Report
from evidently.presets import DataDriftPreset
def report(reference, current):
    Report([DataDriftPreset()]).run(current, reference).save_html(path)
"""
IMPORT = "import time; start = time.perf_counter(); import daews; print(time.perf_counter() - start)"

if __name__ == "__main__":
    print(f"import daews: {number_from([sys.executable, '-c', IMPORT]) * 1000:.1f} ms by the clock")
    for rows in map(int, sys.argv[1:]) if sys.argv[1:] else SIZES:
        with tempfile.TemporaryDirectory() as folder:
            arguments = str(rows), Path(folder, "report.html")
            ours = number_from([sys.executable, "-c", TIMED.format(report=DAEWS), *arguments])
            print(f"{rows:,} rows: daews {ours:.2f} s", end="", flush=True)
            evidently = peer("evidently", TIMED.format(report=EVIDENTLY), *arguments)
            try:
                theirs = number_from(evidently, PEER_SECONDS)
            except subprocess.TimeoutExpired:
                print(f"; Evidently was stopped after {PEER_SECONDS} s", flush=True)
                continue
        print(f"; Evidently {theirs:.2f} s, {theirs / ours:.1f} times as long", flush=True)
