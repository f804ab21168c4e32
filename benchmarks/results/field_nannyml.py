"""NannyML on the deployments of field.py, judged on the same harmed and fine weeks.

    python -m benchmarks.results.field_nannyml [--seeds 0 1] [--only flights]

NannyML is fitted on the same reference, with its default methods and thresholds. Each of field.py's weeks is
one chunk of all cohorts' rows, as harm is judged on all rows too.
  univariate   drift in any monitored feature or in the prediction; needs no live labels
  realised     field.py's own loss, from the labels: the Brier score (NannyML's `mse`), or `mae`
  estimated    without live labels: `mae` by DLE, or `accuracy` by CBPE, which offers no Brier score
Performance alerts count only on the worse side: a week that NannyML calls unusually good is not red.
A chunk's verdict is known only when its week ends, but in NannyML's favour it colours that whole week.
  told         runs of harmed weeks with a notification during them or in the four weeks before; a
               notification is the start of a run of alerting chunks, dated at the start of its first week
"""

import argparse
import json
import subprocess
import tempfile
from collections import Counter
from datetime import datetime
from pathlib import Path

from benchmarks.results.field import STREAMS, WEEK, Deployment, judge_weeks
from benchmarks.speed.peers import peer

CHECKS = ["univariate", "realised", "estimated"]
NANNYML = """
import json, logging, sys
from pathlib import Path
import nannyml, pandas as pd

class Stop(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        sys.exit(f"NannyML failed: {record.getMessage()}")

# NannyML logs a chunk's failure and goes on, which would pass for a quiet week.
logging.getLogger("nannyml").addHandler(Stop(logging.ERROR))
# DLE fails on the string type of pandas 3.
pd.options.future.infer_string = False

def read(path: Path, categorical: list[str]) -> pd.DataFrame:
    rows = pd.read_parquet(path).astype(dict.fromkeys(categorical, object))
    return rows.assign(timestamp=rows["timestamp"].dt.tz_localize(None), decision=(rows["p"] >= 0.5) * 1)

def live_chunks(check, reference: pd.DataFrame, live: pd.DataFrame) -> pd.DataFrame:
    check.fit(reference.copy())
    run = check.estimate if hasattr(check, "estimate") else check.calculate
    chunks = run(live.copy()).filter(period="analysis").to_df(multilevel=False)
    return chunks.set_index("chunk_start_date")

def worse(chunks: pd.DataFrame, metric: str) -> pd.Series:
    if metric == "accuracy":
        return chunks[f"{metric}_value"] < chunks[f"{metric}_lower_threshold"]
    return chunks[f"{metric}_value"] > chunks[f"{metric}_upper_threshold"]

for folder in map(Path, sys.argv[1:]):
    model = json.loads((folder / "model.json").read_text())
    numeric, categorical = [*model["numeric"], "p"], model["categorical"]
    reference, live = (read(folder / f"{name}.parquet", categorical) for name in ("reference", "live"))
    blind = live.drop(columns="y")
    # pandas names a week after its last day.
    period = pd.offsets.Week(weekday=(model["first_weekday"] - 1) % 7).freqstr
    weekly = dict(timestamp_column_name="timestamp", chunk_period=period)
    univariate = nannyml.UnivariateDriftCalculator(
        numeric + categorical, treat_as_numerical=numeric, treat_as_categorical=categorical, **weekly
    )
    if model["task"] == "binary":
        loss, estimate = "mse", "accuracy"
        estimator = nannyml.CBPE(
            metrics=estimate, y_pred_proba="p", y_pred="decision", y_true="y",
            problem_type="classification_binary", **weekly,
        )
    else:
        loss = estimate = "mae"
        # LightGBM would take every core, whatever OMP_NUM_THREADS says, and crawl on a busy machine.
        estimator = nannyml.DLE(
            model["inputs"], metrics=estimate, y_pred="p", y_true="y", hyperparameters={"n_jobs": 1}, **weekly
        )
    realised = nannyml.PerformanceCalculator(
        metrics=loss, y_pred="p", y_true="y", problem_type="regression", **weekly
    )
    # CBPE cannot calibrate on rows without a label.
    labelled = reference.dropna(subset="y").reset_index(drop=True)
    alerts = {
        "univariate": live_chunks(univariate, reference, blind).filter(regex="_alert$").any(axis=1),
        "realised": worse(live_chunks(realised, labelled, live), loss),
        "estimated": worse(live_chunks(estimator, labelled, blind), estimate),
    }
    weeks = {check: {f"{week.isoformat()}Z": bool(on) for week, on in red.items()}
             for check, red in alerts.items()}
    (folder / "weeks.json").write_text(json.dumps(weeks))
"""


def write_deployment(d: Deployment, folder: Path) -> None:
    folder.mkdir()
    d.reference.write_parquet(folder / "reference.parquet")
    d.predicted(d.live).write_parquet(folder / "live.parquet")
    model = {
        "task": d.s.task,
        "numeric": d.s.numeric,
        "categorical": d.s.categorical,
        "inputs": d.inputs,
        "first_weekday": d.start.weekday(),
    }
    (folder / "model.json").write_text(json.dumps(model))


def notifications_of(alerts: dict[datetime, bool]) -> list[dict]:
    """One entry for each run of alerting chunks, from its first week's start to its last week's end."""
    sent: list[dict] = []
    for week in sorted(week for week, alerting in alerts.items() if alerting):
        if sent and sent[-1]["until"] == week:
            sent[-1]["until"] = week + WEEK
        else:
            # judge_weeks counts only this kind, so performance alerts take it too.
            sent.append({"kind": "drift", "from": week, "until": week + WEEK})
    return sent


def judge(loss: dict[datetime, float], folder: Path) -> Counter:
    count: Counter = Counter()
    for check, weeks in json.loads((folder / "weeks.json").read_text()).items():
        alerts = {datetime.fromisoformat(week): alerting for week, alerting in weeks.items()}
        if not loss.keys() <= alerts.keys():
            raise SystemExit(f"NannyML's chunks are not the weeks of {folder.name} ({check})")
        count.update(judge_weeks(loss, notifications_of(alerts), check))
    return count


def summary(name: str, c: Counter) -> str:
    parts = [
        f"{check}: red {c[f'{check} harmed red']}/{c[f'{check} harmed']} harmed,"
        f" {c[f'{check} fine red']}/{c[f'{check} fine']} fine"
        + ("" if check == "realised" else f", told {c[f'{check} told']}/{c[f'{check} runs']}")
        for check in CHECKS
    ]
    return f"{name:12} {' | '.join(parts)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--only", nargs="+", choices=[s.name for s in STREAMS])
    args = parser.parse_args()
    streams = [s for s in STREAMS if not args.only or s.name in args.only]
    counts: dict[str, Counter] = {s.name: Counter() for s in streams}
    with tempfile.TemporaryDirectory() as scratch:
        runs = {}
        for s in streams:
            for seed in dict.fromkeys(args.seeds):
                d, folder = Deployment(s, seed), Path(scratch, f"{s.name}-{seed}")
                write_deployment(d, folder)
                runs[folder] = s.name, d.weekly_loss()
        # One interpreter serves every run, as NannyML is slow to import. LightGBM chatters on stdout.
        if subprocess.run(peer("nannyml", NANNYML, *runs), stdout=subprocess.DEVNULL).returncode:
            raise SystemExit("NannyML did not finish")
        for folder, (name, loss) in runs.items():
            counts[name].update(judge(loss, folder))
    for name, count in counts.items():
        print(summary(name, count))
    print(summary("total", sum(counts.values(), Counter())))


if __name__ == "__main__":
    main()
