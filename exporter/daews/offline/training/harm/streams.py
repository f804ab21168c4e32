"""The streams that training deploys models on: five public ones, and generated ones with seasons."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from daews.config.durations import DAY
from daews.errors import InputError
from daews.offline.scenarios.background import START, autocorrelated_noise, seasons
from daews.offline.training.harm import tuning

TIME, COHORT = "timestamp", "cohort"
GENERATED = "generated"


@dataclass(frozen=True)
class Stream:
    """Rows in order of time, with `TIME`, perhaps `COHORT`, and numeric columns."""

    name: str
    rows: pl.DataFrame
    targets: tuple[str, ...]  # the columns that a model may predict from the others

    @property
    def columns(self) -> list[str]:
        return [name for name in self.rows.columns if name not in (TIME, COHORT)]


@dataclass(frozen=True)
class _PublicData:
    file: str
    targets: tuple[str, ...]
    others: tuple[str, ...]
    cohort: str | None = None
    read: Callable[[Path], pl.DataFrame] = pl.read_parquet


def _gas_sensors(path: Path) -> pl.DataFrame:
    rows = pl.read_csv(
        path, separator=";", decimal_comma=True, infer_schema_length=None, null_values=["-200", "-200,0"]
    )
    moment = (pl.col("Date") + pl.col("Time")).str.to_datetime("%d/%m/%Y%H.%M.%S", time_zone="UTC")
    return rows.drop_nulls("T").with_columns(moment.alias(TIME))


def _road_traffic(path: Path) -> pl.DataFrame:
    """The earlier years have long gaps."""
    rows = pl.read_parquet(path).filter(pl.col(TIME).dt.year() >= 2016)
    rows = rows.unique(TIME, keep="first", maintain_order=True)
    return rows.with_columns(earlier=pl.col("traffic_volume").shift(2))


_PUBLIC_DATA = {
    "flights": _PublicData(
        "nyc_flights.parquet",
        ("arr_delay", "air_time"),
        ("dep_delay", "distance", "sched_dep_time"),
        "origin",
    ),
    "beijing": _PublicData(
        "beijing_air.parquet",
        ("PM2.5", "PM10", "SO2", "NO2", "CO", "O3", "DEWP"),
        ("TEMP", "PRES", "WSPM"),
        "station",
    ),
    "traffic": _PublicData(
        "metro_traffic.parquet", ("traffic_volume",), ("earlier", "temp", "clouds_all"), read=_road_traffic
    ),
    "gas-sensors": _PublicData(
        "AirQualityUCI.csv",
        ("CO(GT)", "NOx(GT)", "NO2(GT)", "C6H6(GT)"),
        ("PT08.S1(CO)", "PT08.S2(NMHC)", "PT08.S3(NOx)", "PT08.S4(NO2)", "PT08.S5(O3)", "T", "RH"),
        read=_gas_sensors,
    ),
    "electricity": _PublicData("nsw_electricity.parquet", ("up", "nswprice", "nswdemand"), ()),
}


def public_streams(folder: Path) -> list[Stream]:
    if missing := [data.file for data in _PUBLIC_DATA.values() if not (folder / data.file).is_file()]:
        raise InputError(
            f"{folder} has no {', '.join(missing)}; benchmarks/results/README.md says how to get the data"
        )
    streams = []
    for name, data in _PUBLIC_DATA.items():
        cohort = [pl.col(data.cohort).alias(COHORT)] if data.cohort else []
        numbers = pl.col(*data.targets, *data.others).cast(pl.Float64)
        rows = data.read(folder / data.file).select(TIME, *cohort, numbers)
        streams.append(Stream(name, rows.sort(TIME, maintain_order=True), data.targets))
    return streams


def generated_stream(rng: np.random.Generator) -> Stream:
    """Draws columns that share two factors. Their levels, noise and loadings follow seasons, and wander."""
    columns, cohorts = (int(rng.integers(*span, endpoint=True)) for span in (tuning.COLUMNS, tuning.COHORTS))
    daily_rows = int(np.exp(rng.uniform(*np.log(tuning.DAILY_ROWS)))) * cohorts
    days = np.arange(tuning.GENERATED_DAYS)
    times = np.sort(rng.integers(len(days) * DAY, size=len(days) * daily_rows))
    day, cohort = times // DAY, rng.integers(cohorts, size=len(times))

    def movement(height: float) -> np.ndarray:
        """Returns [column, row]: a season, weather that lasts days, and wander that lasts months."""
        shape, (season, weather, wander) = (columns, len(days)), height * rng.random(3) ** 2
        daily = (
            season * seasons(rng, columns, days * DAY)
            + weather * autocorrelated_noise(rng, shape, rng.uniform(*tuning.WEATHER_MEMORY)) / 2
            + wander * autocorrelated_noise(rng, shape, rng.uniform(*tuning.WANDER_MEMORY)) / 2
        )
        return np.asarray(daily[:, day])

    factors = rng.standard_normal((2, len(times))) + movement(tuning.FACTOR_MOVEMENT)[:2]
    loadings = rng.normal(size=(columns, 2))
    values = loadings @ factors * (1 + movement(tuning.LOADING_MOVEMENT)) + movement(tuning.LEVEL_MOVEMENT)
    noise = rng.standard_t(rng.uniform(*tuning.NOISE_TAIL), values.shape)
    values += rng.uniform(*tuning.NOISE, (columns, 1)) * np.exp(movement(tuning.NOISE_MOVEMENT)) * noise
    values += rng.normal(scale=tuning.COHORT_OFFSET, size=(columns, cohorts))[:, cohort]

    names = tuple(f"x{number}" for number in range(columns))
    table = {TIME: pl.Series(START + times).cast(pl.Datetime("us", "UTC"))}
    if cohorts > 1:
        table[COHORT] = pl.Series(cohort).cast(pl.String)
    return Stream(GENERATED, pl.DataFrame(table | dict(zip(names, values, strict=True))), names)
