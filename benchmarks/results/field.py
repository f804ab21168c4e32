"""Black-box test of `daews replay` as a team meets it: a real model, weeks of reference, real time order.

scorecard.py shuffles weeks, so only injected changes remain there. Here seasons turn and sensors age.
A model is trained on a stream's first weeks; the next weeks, with its predictions and labels, are the
reference; the rest is live. The model's true loss says which weeks needed anyone's attention.

    python -m benchmarks.results.field [--seeds 0 1] [--only flights] [--keep DIR]

Untouched streams, once with labels in the live rows and once without ("blind"). A week is red if a drift
alert of level 2 or more fires for most of it: in its `firing` spans, else from `raised_at` to `resolved_at`.
  harmed   weeks in a run of two or more with 1.3 times the reference's loss: these should be red
  fine     weeks with under 1.1 times that loss, and no harmed week in the two before: these should not
  told     runs of harmed weeks with a drift notification during them or in the four weeks before
  sent     drift and quality notifications per 30 days; each `firing` span is one
Breaks are injected before the model, which predicts from the broken inputs; odd seeds run them blind.
  gross    a unit error, swapped columns, an inverted sign: notified at all, and the median delay in windows
  subtle   the model's main input is off by half a standard deviation in one cohort, or else in all rows
  hidden   the same by one deviation, in one value of a category that is no cohort: `segment` must name it
  cause    of the notified breaks, those whose first notification names the broken column first
  each     notifications per notified break, beyond those of the untouched stream in the same days
"""

import argparse
import json
import shlex
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import yaml
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from benchmarks.results.scorecard import TIME, local_stream
from benchmarks.speed.measuring import DAEWS, public_data

WEEK = timedelta(weeks=1)
HARMED, FINE = 1.3, 1.1
KINDS = ["unit", "subtle", "swap", "hidden", "sign"]


@dataclass(frozen=True)
class Stream:
    name: str
    load: Callable[[], pl.DataFrame]  # with the label in `y`
    task: str
    numeric: Sequence[str]  # the first is the model's main input
    categorical: Sequence[str]  # the first holds the hidden segments
    cohort: str | None
    window_hours: int
    weeks: tuple[int, int, int]  # training, reference, live
    break_days: int
    clock: Sequence[str] = ()  # inputs such as the hour, which nobody monitors


@dataclass(frozen=True)
class Break:
    kind: str
    columns: list[str]
    where: tuple[str, str] | None
    onset: datetime
    end: datetime


@dataclass
class Tally:
    count: Counter = field(default_factory=Counter)
    delays: list[float] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        self.count.update(other.count)
        self.delays += other.delays


def flights() -> pl.DataFrame:
    return local_stream("nyc_flights", "America/New_York")().with_columns(
        y=(pl.col("arr_delay") > 15).cast(int)
    )


def beijing() -> pl.DataFrame:
    return local_stream("beijing_air", "Asia/Shanghai")().with_columns(y=pl.col("PM2.5").log1p())


def traffic() -> pl.DataFrame:
    rows = local_stream("metro_traffic", "America/Chicago")().filter(TIME.dt.year() >= 2016)
    rows = rows.unique("timestamp", keep="first", maintain_order=True)
    before = pl.col("traffic_volume").shift(2)
    return rows.with_columns(
        y="traffic_volume", earlier=before, hour=TIME.dt.hour(), weekday=TIME.dt.weekday()
    )


def gas_sensors() -> pl.DataFrame:
    rows = pl.read_csv(
        public_data("AirQualityUCI.csv"),
        separator=";",
        decimal_comma=True,
        infer_schema_length=None,
        null_values=["-200", "-200,0"],
    ).drop_nulls("Date")
    moment = (pl.col("Date") + pl.col("Time")).str.to_datetime("%d/%m/%Y%H.%M.%S", time_zone="UTC")
    return rows.with_columns(timestamp=moment, y="CO(GT)").drop_nulls("T")


def electricity() -> pl.DataFrame:
    return pl.read_parquet(public_data("nsw_electricity.parquet")).with_columns(
        y="up", weekday=TIME.dt.weekday()
    )


STREAMS = [
    Stream(
        "flights",
        flights,
        "binary",
        ["dep_delay", "distance"],
        ["carrier", "dest"],
        "origin",
        6,
        (4, 6, 42),
        7,
        ["hour"],
    ),
    Stream(
        "beijing",
        beijing,
        "regression",
        ["PM10", "CO", "NO2", "SO2", "O3", "TEMP", "DEWP", "WSPM"],
        ["wd"],
        "station",
        24,
        (52, 8, 104),
        14,
    ),
    Stream(
        "traffic",
        traffic,
        "regression",
        ["earlier", "temp", "clouds_all"],
        ["weather_main"],
        None,
        24,
        (26, 8, 104),
        14,
        ["hour", "weekday"],
    ),
    Stream(
        "gas-sensors",
        gas_sensors,
        "regression",
        ["PT08.S2(NMHC)", "PT08.S1(CO)", "PT08.S3(NOx)", "PT08.S4(NO2)", "PT08.S5(O3)", "T", "RH"],
        [],
        None,
        24,
        (8, 6, 40),
        14,
    ),
    Stream(
        "electricity",
        electricity,
        "binary",
        ["nswprice", "nswdemand"],
        [],
        None,
        24,
        (20, 8, 104),
        14,
        ["period", "weekday"],
    ),
]


class Deployment:
    """A trained model, its reference, and the live rows before the model sees them."""

    def __init__(self, s: Stream, seed: int) -> None:
        self.s, self.inputs = s, [*s.numeric, *s.categorical, *s.clock]
        columns = dict.fromkeys(["timestamp", *([s.cohort] if s.cohort else []), *self.inputs, "y"])
        rows = s.load().select(*columns).cast(dict.fromkeys(s.numeric, pl.Float64))
        rows = rows.sort("timestamp", maintain_order=True).with_row_index("id")
        trained = rows["timestamp"].dt.truncate("1d").min() + (s.weeks[0] + seed % 4) * WEEK
        self.start = trained + s.weeks[1] * WEEK
        training = rows.filter(TIME < trained).drop_nulls("y")
        self.codes = {
            c: {v: i for i, v in enumerate(training[c].drop_nulls().unique().sort())} for c in s.categorical
        }
        kind = HistGradientBoostingClassifier if s.task == "binary" else HistGradientBoostingRegressor
        categorical = [name in s.categorical for name in self.inputs]
        self.model = kind(max_iter=60, max_depth=4, categorical_features=categorical, random_state=seed)
        self.model.fit(self.matrix(training), training["y"].to_numpy())
        self.reference = self.predicted(rows.filter(TIME.is_between(trained, self.start, closed="left")))
        self.live = rows.filter(TIME.is_between(self.start, self.start + s.weeks[2] * WEEK, closed="left"))
        self.end = self.live["timestamp"].max()

    def matrix(self, rows: pl.DataFrame) -> np.ndarray:
        coded = [pl.col(c).replace_strict(codes, default=None) for c, codes in self.codes.items()]
        return rows.with_columns(coded).select(self.inputs).cast(pl.Float64).to_numpy()

    def predicted(self, rows: pl.DataFrame) -> pl.DataFrame:
        x = self.matrix(rows)
        p = self.model.predict_proba(x)[:, 1] if self.s.task == "binary" else self.model.predict(x)
        return rows.with_columns(p=p)

    def weekly_loss(self) -> dict[datetime, float]:
        """As a multiple of the reference's: the Brier score, or the mean absolute error."""
        error = pl.col("p") - pl.col("y")
        loss = (error**2 if self.s.task == "binary" else error.abs()).mean()
        week = (TIME - self.start).dt.total_days() // 7
        weeks = self.predicted(self.live).drop_nulls("y").group_by(week).agg(loss, pl.len()).sort("timestamp")
        usual, rows = self.reference.select(loss).item(), weeks["len"].median()
        return {self.start + w * WEEK: value / usual for w, value, n in weeks.rows() if n >= rows / 2}

    def breaks(self, seed: int) -> tuple[pl.DataFrame, list[Break]]:
        s, rng, rows, events = self.s, np.random.default_rng(seed), self.live, []
        span, (main, other) = timedelta(days=s.break_days), s.numeric[:2]
        x, deviation = pl.col(main), self.reference[main].std()
        kinds = [k for k in KINDS if k != "hidden" or s.categorical]
        for i in range((self.end - self.start) // (3 * span)):
            kind, onset = kinds[(i + seed) % len(kinds)], self.start + (3 * i + 1) * span
            where = (s.cohort, str(rng.choice(sorted(rows[s.cohort].unique())))) if s.cohort else None
            if kind == "hidden":
                common = (
                    self.reference[s.categorical[0]]
                    .drop_nulls()
                    .value_counts()
                    .sort("count", s.categorical[0])
                )
                where = (s.categorical[0], str(rng.choice(common[s.categorical[0]][-4:-1])))
            values = {
                "unit": {main: x * 10},
                "swap": {main: pl.col(other), other: x},
                "sign": {main: -x},
                "subtle": {main: x + deviation / 2},
                "hidden": {main: x + deviation},
            }[kind]
            hit = TIME.is_between(onset, onset + span, closed="left")
            hit &= pl.col(where[0]) == where[1] if where else True
            rows = rows.with_columns(**{c: pl.when(hit).then(v).otherwise(c) for c, v in values.items()})
            events.append(Break(kind, list(values), where, onset, onset + span))
        return rows, events


def model_keys(s: Stream) -> dict:
    return {
        "name": s.name,
        "timestamp": "timestamp",
        "id": "id",
        "window": f"{s.window_hours}h",
        "cohorts": [s.cohort] if s.cohort else [],
        "features": dict.fromkeys(s.numeric, "numeric") | dict.fromkeys(s.categorical, "categorical"),
        "prediction": {"column": "p", "task": s.task},
        "label": "y",
    }


Monitor = Callable[[Deployment, pl.DataFrame, str], list[dict]]


def replay_with(command: str, scratch: Path) -> Monitor:
    def monitor(d: Deployment, live: pl.DataFrame, run: str) -> list[dict]:
        s, folder = d.s, Path(tempfile.mkdtemp(prefix=f"{d.s.name}-{run}-", dir=scratch))
        d.reference.write_parquet(folder / "reference.parquet")
        live.write_parquet(folder / "live.parquet")
        model = model_keys(s) | {"reference": "reference.parquet"}
        (folder / "daews.yaml").write_text(yaml.safe_dump({"models": [model]}, sort_keys=False))
        args = [folder / "live.parquet", "--config", folder / "daews.yaml", "--out", folder / "out"]
        done = subprocess.run([*shlex.split(command), "replay", *args], capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"replay failed on {s.name} ({run}): {done.stderr[-1500:]}")
        return json.loads((folder / "out/alerts.json").read_text())

    return monitor


def notifications(alerts: list[dict], end: datetime) -> list[dict]:
    """One entry for each span in which an alert fired, in order of time."""
    spans = [
        a | {"from": datetime.fromisoformat(start), "until": datetime.fromisoformat(stop) if stop else end}
        for a in alerts
        if a["kind"] == "quality" or a["level"] >= 2
        for start, stop in a.get("firing") or [(a["raised_at"], a["resolved_at"])]
    ]
    return sorted(spans, key=lambda a: a["from"])


def harmed_weeks(loss: dict[datetime, float]) -> set[datetime]:
    high = {week for week, ratio in loss.items() if ratio >= HARMED}
    return {week for week in high if {week - WEEK, week + WEEK} & high}


def judge_weeks(loss: dict[datetime, float], sent: list[dict], run: str) -> Counter:
    harmed = harmed_weeks(loss)
    count: Counter = Counter()
    for first in (week for week in harmed if week - WEEK not in harmed):
        after = next(first + n * WEEK for n in range(len(loss) + 1) if first + n * WEEK not in harmed)
        told = any(a["kind"] == "drift" and first - 4 * WEEK <= a["from"] < after for a in sent)
        count.update({f"{run} runs": 1, f"{run} told": told})
    for week, ratio in loss.items():
        noons = [week + timedelta(days=day + 0.5) for day in range(7)]
        red = sum(any(a["kind"] == "drift" and a["from"] <= t < a["until"] for a in sent) for t in noons) >= 4
        if week in harmed:
            count.update({f"{run} harmed": 1, f"{run} harmed red": red})
        elif ratio < FINE and not {week - WEEK, week - 2 * WEEK} & harmed:
            count.update({f"{run} fine": 1, f"{run} fine red": red})
    return count


def judge_breaks(s: Stream, events: list[Break], sent: list[dict], anyway: list[dict]) -> Tally:
    tally, window = Tally(), timedelta(hours=s.window_hours)
    for event in events:
        during, usual = ([a for a in each if event.onset < a["from"] <= event.end] for each in (sent, anyway))
        known = {(a["from"], *a["features"][:1]) for a in usual}
        new = [a for a in during if (a["from"], *a["features"][:1]) not in known]
        named = next((a for a in new if set(a["features"]) & set(event.columns)), None)
        group = event.kind if event.kind in ("subtle", "hidden") else "gross"
        if group == "gross":
            tally.delays.append(((named["from"] if named else event.end) - event.onset) / window)
        tally.count.update({group: 1, f"{group} found": bool(named)})
        if named:
            tally.count.update(
                found=1, cause=bool(set(new[0]["features"][:1]) & set(event.columns)), each=len(new)
            )
        if named and group == "hidden":
            tally.count.update(segment=named.get("segment") == ["=".join(event.where)])
    return tally


def measure(s: Stream, seeds: Sequence[int], monitor: Monitor) -> Tally:
    total = Tally()
    for seed in seeds:
        d = Deployment(s, seed)
        live, loss = d.predicted(d.live), d.weekly_loss()
        sent = notifications(monitor(d, live, "labels"), d.end)
        blind = notifications(monitor(d, live.drop("y"), "blind"), d.end)
        total.count.update(judge_weeks(loss, sent, "labels") + judge_weeks(loss, blind, "blind"))
        total.count.update(sent=len(sent), days=(d.end - d.start).days)
        broken, events = d.breaks(seed)
        broken, anyway = (d.predicted(broken).drop("y"), blind) if seed % 2 else (d.predicted(broken), sent)
        total.add(judge_breaks(s, events, notifications(monitor(d, broken, "breaks"), d.end), anyway))
    return total


def summary(name: str, tally: Tally) -> str:
    c = tally.count
    weeks = [
        f"{run}: red {c[f'{run} harmed red']}/{c[f'{run} harmed']} harmed,"
        f" {c[f'{run} fine red']}/{c[f'{run} fine']} fine"
        for run in ("labels", "blind")
    ]
    return (
        f"{name:12} {' | '.join(weeks)}, told {c['blind told']}/{c['blind runs']}"
        f" | sent {30 * c['sent'] / c['days']:.1f}"
        f" | gross {c['gross found']}/{c['gross']} in {np.median(tally.delays):.1f},"
        f" subtle {c['subtle found']}/{c['subtle']},"
        f" hidden {c['segment']}/{c['hidden']} ({c['hidden found']} notified),"
        f" cause {c['cause']}/{c['found']}, each {c['each'] / max(c['found'], 1):.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--daews", default=shlex.quote(str(DAEWS)), help="the command that runs the product")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--only", nargs="+", choices=[s.name for s in STREAMS])
    parser.add_argument("--keep", type=Path, help="keep every run's files in this folder")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (args.keep or Path(temporary)).resolve()
        scratch.mkdir(parents=True, exist_ok=True)
        total = Tally()
        for s in STREAMS:
            if not args.only or s.name in args.only:
                tally = measure(s, args.seeds, replay_with(args.daews, scratch))
                total.add(tally)
                print(summary(s.name, tally), flush=True)
        print(summary("total", total))


if __name__ == "__main__":
    main()
