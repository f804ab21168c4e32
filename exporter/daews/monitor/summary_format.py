"""The formats in which a job fetches a model's `SummarySpec`, and posts the summary of one window.

Both are MessagePack maps. A posted array is its raw little-endian numbers, whose shape follows from the spec,
and posted rows are an Arrow stream. So reading a summary builds nothing but numbers and text.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from math import prod
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from daews.breaks.looks import thinned
from daews.breaks.segments import SegmentDetector, SegmentSums
from daews.checkpoint import codec
from daews.config.load import model_from
from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.batch import NO_COHORT, TIME, cohort_column, value_column
from daews.ingest.input_table import RejectionReason
from daews.ingest.validation import add_missing_columns
from daews.ingest.values.categories import normalise_categories, without_decimal_zero
from daews.ingest.values.sensitive import key_fingerprint
from daews.monitor.window_inputs import SummarySpec, WindowPart
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import WINDOW, Grid
from daews.windows.summaries.basis import Basis
from daews.windows.summaries.bins import LARGEST
from daews.windows.summaries.device_observations import DeviceObservations
from daews.windows.summaries.partial import PartialSummary
from daews.windows.summaries.summarise import ClosedWindows
from daews.windows.summaries.summary import MERGING, RowCount, Summary

FORMAT = 1  # of both; it rises with any change to them, or to the arrays of a summary
MEDIA_TYPE = "application/vnd.msgpack"
MAX_ROWS = 10**12  # that one summary stands for

# The keys that decide how rows become a summary, or that they cannot. No other key leaves the sidecar.
_MODEL_KEYS = {
    *(
        "name",
        "timestamp",
        "timestamp_format",
        "timezone",
        "window",
        "expect_every",
        "id",
        "device",
        "cohorts",
    ),
    *("features", "prediction", "sensitive", "bins", "min_rows", "max_cohorts", "max_devices"),
    *("version", "label", "consistency", "grounding"),
}
_MAY_BE_EMPTY = ("low", "high", "newest")
_ROUNDING = 1.001  # Counts have single precision.

Message = TypeVar("Message", bound=msgspec.Struct)
_Count = Annotated[int, msgspec.Meta(ge=0, le=MAX_ROWS)]
_Time = Annotated[int, msgspec.Meta(ge=-(2**53), le=2**53)]


class _Versioned(msgspec.Struct):
    format: int


class _Spec(_Versioned):
    reference: str
    model: dict[str, Any]
    sensitive_key: str  # a fingerprint
    basis: bytes  # these three as `checkpoint.codec` writes them
    cohort_index: bytes
    segments: bytes | None
    look_columns: tuple[str, ...]
    sample_bytes: int
    raised: list[str]


class PostedSummary(_Versioned, forbid_unknown_fields=True):
    """One window, as it is posted."""

    reference: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{15}\Z")]  # the spec's
    first: _Time  # of the rows, in microseconds
    last: _Time
    rows: _Count  # that were accepted, duplicates included
    rejected: dict[RejectionReason, _Count]
    cohorts: list[tuple[int, str]]  # the split and the value of each but `all`
    devices: list[str]
    cohort_overflow: _Count
    device_overflow: _Count
    summary: dict[str, bytes]
    device_observations: dict[str, bytes]
    segment_sums: dict[str, bytes]
    unseen: dict[int, str]  # by column
    first_rows: bytes
    last_rows: bytes
    sample: bytes
    looks: bytes


@dataclass(frozen=True)
class FetchedSpec:
    spec: SummarySpec
    reference: str  # A summary repeats it.


def reference_id(spec: SummarySpec) -> str:
    """Names all that the reference and the config fix about a summary. It is the same on every replica."""
    digest = sha256(
        msgspec.json.encode([FORMAT, _keys(spec.model), key_fingerprint(spec.model), spec.look_columns])
    )
    digest.update(codec.encode(spec.basis))
    if segments := spec.segments:
        digest.update(str([segments.columns, *map(str, segments.segments)]).encode())
        digest.update(
            b"".join(each.tobytes() for each in (segments.season, segments.deviations, segments.adjustment))
        )
    return digest.hexdigest()[:15]


def encode_spec(spec: SummarySpec) -> bytes:
    known = CohortIndex()
    for position, (name, split) in enumerate(
        zip(spec.cohort_index.names, spec.cohort_index.splits, strict=True)
    ):
        if position and position not in spec.cohort_index.vacant:
            known.append(name, split)
    message = _Spec(
        FORMAT,
        reference_id(spec),
        _keys(spec.model),
        key_fingerprint(spec.model),
        codec.encode(spec.basis),
        codec.encode(known),
        codec.encode(spec.segments) if spec.segments else None,
        spec.look_columns,
        spec.sample_bytes,
        list(spec.raised),
    )
    return msgspec.msgpack.encode(message)


def decode_spec(body: bytes) -> FetchedSpec:
    message = _decoded(body, _Spec, "the spec")
    model = model_from(message.model)
    if key_fingerprint(model) != message.sensitive_key:
        raise InputError(
            f"model {model.name} has sensitive columns; set DAEWS_SENSITIVE_KEY as the sidecar does"
        )
    spec = SummarySpec(
        model,
        codec.decode(Basis, message.basis),
        codec.decode(CohortIndex, message.cohort_index),
        message.look_columns,
        codec.decode(SegmentDetector, message.segments) if message.segments else None,
        message.sample_bytes,
        message.raised,
    )
    return FetchedSpec(spec, message.reference)


def encode_summary(
    fetched: FetchedSpec, part: WindowPart, first: int, last: int, rejected: Mapping[str, int]
) -> bytes:
    """`part` has one window, whose rows are from `first` to `last`."""
    partial, spec = part.summary, fetched.spec
    closed, index = partial.closed, partial.cohort_index
    named = zip(index.names[1:], index.splits[1:], strict=True)
    message = PostedSummary(
        FORMAT,
        fetched.reference,
        first,
        last,
        _rows_of(closed.summary),
        {RejectionReason(reason): rows for reason, rows in rejected.items()},
        [(split, name.removeprefix(f"{spec.model.cohorts[split]}=")) for name, split in named],
        partial.devices.to_list(),
        partial.cohort_overflow,
        partial.device_overflow,
        _packed(vars(closed.summary), _summary_like(spec, len(index))),
        _packed(vars(closed.device_observations), _observations_like(spec, 0)),
        _packed(
            part.segment_sums._asdict() if part.segment_sums else {}, _segment_sums_like(spec, len(index))
        ),
        {column: value for (_, column), value in closed.unseen.items()},
        *map(_as_arrow, (partial.first_rows, partial.last_rows, part.sample, part.looks)),
    )
    return msgspec.msgpack.encode(message)


def read_posted(body: bytes) -> PostedSummary:
    """Checks only what needs no spec. `decode_part` checks the rest."""
    posted = _decoded(body, PostedSummary, "the summary")
    _require(posted.rows > 0, "it has no rows")
    _require(posted.first <= posted.last, "`first` is after `last`")
    return posted


def span_of(posted: PostedSummary, model: Model) -> tuple[int, int]:
    """Returns the first and the last instant of the summary's window."""
    if not model.window.micros:
        return posted.first, posted.last
    grid = Grid.of(model)
    window = grid.windows(int(grid.number(np.array([posted.first]))[0]), 1)
    _require(posted.last < window.ends[0], f"its rows lie in more than one window of {model.window}")
    return int(window.starts[0]), int(window.ends[0]) - 1


def decode_part(posted: PostedSummary, spec: SummarySpec) -> WindowPart:
    """Raises InputError if the summary does not fit the spec, or no rows could have given it."""
    model, index = spec.model, _cohort_index(posted, spec)
    summary = Summary(**_unpacked(posted.summary, _summary_like(spec, len(index))))
    _check_summary(summary, posted)

    devices = pl.Series(posted.devices, dtype=pl.String)
    _require(len(devices) <= 2 * model.max_devices * bool(model.device), "it has too many devices")
    _require(devices.n_unique() == len(devices), "it names a device twice")
    _check_names(devices)
    seen = DeviceObservations(**_unpacked(posted.device_observations, _observations_like(spec, len(devices))))
    _require(
        not seen.windows.any()
        and np.array_equal(seen.devices, np.arange(len(devices)))
        and _within(seen.cohorts, 0, len(index) - 1)
        and _within(seen.newest, posted.first, posted.last)
        and _within(seen.sizes, 0, posted.rows * _ROUNDING),
        "its devices do not fit its rows",
    )

    sums = _unpacked(posted.segment_sums, _segment_sums_like(spec, len(index)))
    counts = (sums[name] for name in ("counts", "cohort_rows", "cohort_counts") if sums)
    _require(
        all(_within(each, 0, posted.rows * _ROUNDING) for each in counts), "its segments do not fit its rows"
    )
    _require(all(0 <= column < len(spec.basis.names) for column in posted.unseen), "`unseen` names no column")
    _check_names(pl.Series(list(posted.unseen.values()), dtype=pl.String))

    like = add_missing_columns(pl.DataFrame(schema={TIME: pl.Int64, WINDOW: pl.Int64}), model)
    first_rows, last_rows, sample = (
        _rows(each, like, posted, model) for each in (posted.first_rows, posted.last_rows, posted.sample)
    )
    _require(max(len(first_rows), len(last_rows)) <= 2 * model.max_devices, "it has too many series")
    looks = pl.DataFrame()
    if spec.look_columns:
        looks = _rows(posted.looks, thinned(like, model, spec.look_columns), posted, model)
    closed = ClosedWindows(summary, seen, {(0, column): value for column, value in posted.unseen.items()})
    overflows = posted.cohort_overflow, posted.device_overflow
    partial = PartialSummary(closed, index, devices, *overflows, first_rows, last_rows)
    return WindowPart(partial, sample, looks, SegmentSums(**sums) if sums else None)


def _decoded(body: bytes, kind: type[Message], what: str) -> Message:
    try:
        found = msgspec.msgpack.decode(body, type=_Versioned).format
        if found != FORMAT:
            raise InputError(
                f"{what} has format {found}, and this daews has {FORMAT}; "
                "install the same version of daews in the job as in the sidecar"
            )
        return msgspec.msgpack.decode(body, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{what} is not in daews' format: {str(error)[:200]}") from None


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise InputError(f"the summary is unusable: {fault}")


def _within(values: NDArray[Any], low: float, high: float | NDArray[Any]) -> bool:
    return bool(((values >= low) & (values <= high)).all())


def _keys(model: Model) -> dict[str, Any]:
    return model.model_dump(mode="json", include=_MODEL_KEYS, exclude_defaults=True)


def _rows_of(summary: Summary) -> int:
    return round(float(summary.row_tallies[0, 0, [RowCount.ROWS, RowCount.DUPLICATE]].sum()))


def _cohort_index(posted: PostedSummary, spec: SummarySpec) -> CohortIndex:
    model, index = spec.model, CohortIndex()
    _require(
        len(posted.cohorts) <= 2 * (model.max_cohorts + len(spec.cohort_index)), "it has too many cohorts"
    )
    _check_names(pl.Series([value for _, value in posted.cohorts], dtype=pl.String))
    for split, value in posted.cohorts:
        _require(0 <= split < len(model.cohorts) and value != NO_COHORT, "a cohort is of no split")
        index.append(f"{model.cohorts[split]}={value}", split)
    distinct = {(split, without_decimal_zero(value)) for split, value in posted.cohorts}
    _require(len(distinct) == len(posted.cohorts), "it names a cohort twice")
    return index


def _check_names(names: pl.Series) -> None:
    """They may end up in a metric's label."""
    normal = normalise_categories(names, keep_zero=True)
    _require(normal.equals(names), "a name is not as daews would have read it from a row")


def _check_summary(summary: Summary, posted: PostedSummary) -> None:
    rows = summary.rows * _ROUNDING
    _require(
        _within(summary.row_tallies, 0, summary.row_tallies[:, :1])
        and _rows_of(summary) == posted.rows
        and _within(summary.value_tallies, 0, rows[..., None, None])
        and _within(summary.counts, 0, rows[..., None, None])
        and _within(summary.counts.sum(axis=-1), 0, rows[..., None]),
        "its counts do not add up",
    )
    _require(
        _within(summary.newest[summary.rows > 0], posted.first, posted.last), "a time is outside its span"
    )
    _require(np.isnan(summary.newest[summary.rows == 0]).all(), "a cohort without rows has a time")


def _summary_like(spec: SummarySpec, cohorts: int) -> dict[str, NDArray[Any]]:
    empty = Summary.empty(1, cohorts, spec.basis)
    return {name: getattr(empty, name) for name in MERGING}


def _observations_like(spec: SummarySpec, devices: int) -> dict[str, NDArray[Any]]:
    empty = DeviceObservations.empty(max(len(spec.model.cohorts), 1), len(spec.basis.numeric))
    return {name: np.empty((*each.shape[:-1], devices), each.dtype) for name, each in vars(empty).items()}


def _segment_sums_like(spec: SummarySpec, cohorts: int) -> dict[str, NDArray[Any]]:
    if not spec.segments:
        return {}
    no_rows, none = (
        add_missing_columns(pl.DataFrame(schema={TIME: pl.Int64}), spec.model),
        np.empty(0, np.int64),
    )
    return spec.segments.sums(spec.model, no_rows, none, none, (1, cohorts))._asdict()


def _packed(arrays: Mapping[str, NDArray[Any]], like: Mapping[str, NDArray[Any]]) -> dict[str, bytes]:
    return {name: arrays[name].astype(each.dtype.newbyteorder("<")).tobytes() for name, each in like.items()}


def _unpacked(packed: Mapping[str, bytes], like: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    _require(packed.keys() == like.keys(), f"it needs the arrays {', '.join(like) or 'of no segments'}")
    arrays = {}
    for name, each in like.items():
        _require(
            len(packed[name]) == prod(each.shape) * each.itemsize, f"`{name}` has not the shape {each.shape}"
        )
        array = arrays[name] = (
            np.frombuffer(packed[name], each.dtype.newbyteorder("<")).reshape(each.shape).copy()
        )
        numbers = array[~np.isnan(array)] if name in _MAY_BE_EMPTY else array
        _require(
            _within(numbers.astype(float), -LARGEST * MAX_ROWS, LARGEST * MAX_ROWS), f"`{name}` is not finite"
        )
    return arrays


def _as_arrow(rows: pl.DataFrame) -> bytes:
    # In the oldest layout, the stream holds only these rows' text.
    return rows.rechunk().write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getvalue()


def _rows(stream: bytes, like: pl.DataFrame, posted: PostedSummary, model: Model) -> pl.DataFrame:
    from daews.ingest.formats.arrow import read_arrow  # pyarrow is loaded only if it is needed.

    try:
        rows = read_arrow(stream, is_file=False, is_request=True, wanted=None).table
    except OSError as error:
        raise InputError(
            f"the summary is unusable: its rows are no Arrow stream: {str(error)[:200]}"
        ) from None
    _require(dict(rows.schema) == dict(like.schema), "its rows have not the model's columns")
    never_null = [name for name in (TIME, WINDOW, *map(cohort_column, model.cohorts)) if name in rows]
    never_null += [name for name, dtype in rows.schema.items() if dtype == pl.UInt8]
    _require(len(rows) and not any(rows[name].has_nulls() for name in never_null), "its rows are incomplete")
    _require(_within(rows[TIME].to_numpy(), posted.first, posted.last), "a time is outside its span")
    _require(WINDOW not in rows or not rows[WINDOW].to_numpy().any(), "its rows lie in more than one window")
    for name, dtype in rows.schema.items():
        if dtype == pl.String:
            _check_names(rows[name])
        elif name in map(value_column, model.ingested) and dtype == pl.Float64:
            _require(rows[name].is_finite().all(), "a row's number is not finite")
    return rows
