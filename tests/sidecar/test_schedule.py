"""When windows close, on a simulated clock."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from daews.config.durations import DAY, HOUR, MINUTE, SECOND
from daews.config.schema import Model
from daews.layers.interface import derive_model
from daews.windows.grid import LONGEST_GAP, Grid, without_strays
from daews.windows.schedules.event_time import is_future, schedule_for
from daews.windows.schedules.position import SchedulePosition

Y2020 = 1_577_836_800 * SECOND
TODAY = Y2020 + 2500 * DAY
TICK = SECOND // 4
seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)


class Sim:
    """Stands where the closer does: it keeps the waiting rows, and records what each window got."""

    def __init__(self, window: str, limit: int = 500, **keys: str) -> None:
        self.model = Model(name="m", window=window, features={"x": "numeric"}, **keys)
        self.schedule = schedule_for(self.model, SchedulePosition())
        self.now, self.limit = TODAY, limit
        self.waiting = np.array([], np.int64)
        self.closed: list[tuple[int, int, int]] = []  # start, end, rows
        self.closed_at: list[int] = []
        self.cut_short: list[int] = []
        self.sent = self.late = self.future = self.reported_late = self.reported_future = 0

    def post(self, times) -> None:
        times = np.asarray(times, np.int64)
        future = is_future(self.model, times, self.now)
        self.late += self.schedule.admit(times[~future], self.now, int(future.sum()))
        self.sent, self.future = self.sent + len(times), self.future + int(future.sum())
        self.waiting = np.append(self.waiting, times[~future])

    def wait(self, span: int, tick: int = TICK) -> None:
        for _ in range(max(span // tick, 1)):
            self.now += tick
            while closing := self.schedule.close(self.now, self.limit):
                self._record(closing)

    def _record(self, closing) -> None:
        windows, places = closing.windows, closing.place(self.waiting, 0)
        assert 0 < len(windows) <= self.limit
        rows = np.bincount(places[(places >= 0) & (places < len(windows))], minlength=len(windows))
        self.closed += zip(windows.starts.tolist(), windows.ends.tolist(), rows.tolist(), strict=True)
        self.closed_at += [self.now] * len(windows)
        self.waiting = self.waiting[places >= len(windows)]
        self.cut_short += [int(windows.starts[-1])] * closing.cut_short
        self.late += closing.strays
        self.reported_late += int(windows.late.sum())
        self.reported_future += int(windows.future.sum())

    def live(self, span: int, rows: int = 10, skew: int = 0, tick: int = TICK) -> None:
        for _ in range(span // tick):
            self.post([self.now + skew] * rows)
            self.wait(tick, tick)

    def history(self, windows: range, rows: int = 60) -> None:
        length = self.model.window.micros
        for number in windows:
            self.post(Y2020 + number * length + np.arange(rows) * (length // rows))
            self.wait(TICK)

    def restart(self, down: int) -> None:
        saved = SchedulePosition.model_validate_json(self.schedule.position().model_dump_json())
        self.schedule = schedule_for(self.model, saved)
        self.schedule.restore(self.waiting)
        self.now += down
        self.schedule.interrupted(self.now - down, self.now)

    def step_clock(self, step: int) -> None:
        self.now += step
        self.schedule.clock_stepped(step, self.now)

    @property
    def rows(self) -> list[int]:
        return [rows for _, _, rows in self.closed]


def test_live_windows_close_a_grace_period_after_their_end_and_go_on_in_silence():
    sim = Sim("1s")
    sim.live(5 * SECOND)
    sim.wait(6 * SECOND)
    assert sim.rows == [40] * 5 + [0] * 5
    assert {at - end for (_, end, _), at in zip(sim.closed, sim.closed_at, strict=True)} == {SECOND}


def test_a_single_live_row_gets_its_window_closed():
    sim = Sim("1s")
    sim.post([sim.now])
    sim.wait(4 * SECOND)
    assert sim.rows == [1, 0, 0]


@pytest.mark.parametrize("lag", [5 * SECOND, 2 * MINUTE])
def test_a_source_that_always_lags_is_never_late_and_its_silence_is_seen(lag):
    sim = Sim("1s")
    sim.live(10 * SECOND, skew=-lag)
    sim.wait(2 * lag + 5 * SECOND)
    assert (sim.late, sim.rows[:12]) == (0, [40] * 10 + [0, 0])


def test_a_daily_upload_of_yesterday_is_never_late():
    sim = Sim("1h")
    for _ in range(4):
        sim.post(sim.now - DAY + np.arange(2400) * (DAY // 2400))
        sim.wait(DAY, 10 * MINUTE)
    assert sim.late == 0
    assert sim.rows[:95] == [100] * 95


def test_history_closes_as_its_bulk_passes_and_then_waits_for_more():
    sim = Sim("1h")
    sim.history(range(10))
    sim.wait(DAY, MINUTE)
    assert sim.closed == [(Y2020 + n * HOUR, Y2020 + (n + 1) * HOUR, 60) for n in range(9)]
    sim.history(range(10, 12))
    sim.wait(2 * SECOND)
    assert (sim.late, sim.rows) == (0, [60] * 11)


@pytest.mark.parametrize("window", ["1s", "1h", "1d"])
def test_going_live_after_history_blames_nobody_for_the_years_between(window):
    sim = Sim(window)
    sim.history(range(5), rows=500)
    sim.post([sim.now] * 20)
    sim.wait(10 * SECOND)
    assert sim.rows[:5] == [500] * 5
    sim.wait(4 * sim.model.window.micros, sim.model.window.micros // 4)
    assert sim.rows[:8] == [500] * 5 + [20, 0, 0]
    assert sim.late == 0


@pytest.mark.parametrize("ahead", [3 * SECOND, 4 * MINUTE, 365 * DAY])
def test_a_fast_clock_cannot_close_live_windows_even_as_the_majority(ahead):
    sim = Sim("1s")
    for _ in range(40):
        sim.post([sim.now] * 5 + [sim.now + ahead] * 50)
        sim.wait(TICK)
    assert sim.late == 0
    assert all(end + SECOND <= at for (_, end, _), at in zip(sim.closed, sim.closed_at, strict=True))
    assert len(sim.closed) == 9
    assert sim.future == (2000 if ahead > DAY else 0)


@pytest.mark.parametrize("wrong", [Y2020 + 30 * HOUR, TODAY, 0])
@pytest.mark.parametrize("rows", [1, 200])
def test_one_request_from_a_wrong_clock_does_not_disturb_history(wrong, rows):
    sim = Sim("1h")
    sim.history(range(8))
    sim.post([wrong] * rows)
    sim.wait(TICK if rows > 1 else MINUTE)
    sim.history(range(8, 16))
    sim.wait(MINUTE)
    assert sim.rows == [60] * 15
    assert (sim.late, sim.reported_late) == (rows if wrong == 0 else 0, 0)


@pytest.mark.parametrize(("pace", "lagged"), [(0, 90), (1, 90), (24, 0)])
def test_old_rows_fail_the_lateness_check_unless_they_are_a_backfill(pace, lagged):
    """In each hour, a second sender covers `pace` hours of last year. Only the first request is in doubt."""
    sim = Sim("1h")
    sim.live(2 * HOUR, tick=10 * MINUTE)
    for hour in range(4):
        sim.post(TODAY - 365 * DAY + pace * (hour * HOUR + np.arange(30) * (HOUR // 30)))
        sim.live(HOUR, tick=10 * MINUTE)
    sim.live(HOUR, tick=10 * MINUTE)
    assert (sim.late, sim.reported_late) == (120, lagged)


@pytest.mark.parametrize("window", ["1s", "1h", "1w"])
@pytest.mark.parametrize("is_live", [True, False])
def test_a_first_row_dated_1970_is_late_and_opens_no_window(window, is_live):
    sim = Sim(window)
    length = sim.model.window.micros
    sim.post([0])
    sim.wait(MINUTE)
    assert sim.closed == []
    if is_live:
        sim.live(5 * length, tick=length // 4)
    else:
        sim.history(range(5))
        sim.wait(2 * SECOND)
    assert sim.closed[0][0] >= Y2020 - length
    assert 0 not in sim.rows
    assert sim.late == sim.reported_late == 1


def test_downtime_is_not_silence_but_silence_after_it_is():
    sim = Sim("1s")
    sim.live(5 * SECOND)
    sim.restart(down=HOUR)
    sim.wait(MINUTE + 5 * SECOND)
    assert sim.rows == [40] * 5 + [0] * 4
    assert sim.closed[5][0] == TODAY + 5 * SECOND + HOUR + MINUTE


@pytest.mark.parametrize("restarts_again", [False, True])
def test_rows_buffered_during_a_restart_are_not_late_though_fresh_ones_come_first(restarts_again):
    sim = Sim("1s")
    sim.live(5 * SECOND)
    stopped = sim.now
    sim.restart(down=20 * SECOND)
    if restarts_again:
        sim.restart(down=0)
    sim.live(15 * SECOND)
    sim.post(stopped + np.arange(200) * SECOND // 10)
    sim.live(30 * SECOND)
    assert sim.late == 0
    assert sim.rows[:30] == [40] * 5 + [10] * 20 + [40] * 5


@pytest.mark.parametrize("step", [HOUR, 3650 * DAY])
def test_a_forward_step_of_the_hosts_clock_closes_nothing_early(step):
    sim = Sim("1m")
    sim.live(150 * SECOND, tick=SECOND)
    sim.step_clock(step)
    sim.wait(20 * SECOND)
    assert len(sim.closed) == 2
    sim.live(3 * MINUTE, skew=-step, tick=SECOND)
    sim.step_clock(-step)
    sim.live(3 * MINUTE, tick=SECOND)
    assert sim.late == 0
    assert sim.rows == [600, 600, 400] + [600] * 5


def test_rows_stamped_by_a_host_whose_clock_was_far_ahead_do_not_make_the_future_late():
    sim = Sim("1s")
    sim.live(5 * SECOND)
    sim.step_clock(365 * DAY)
    sim.live(70 * SECOND)
    sim.step_clock(-365 * DAY)
    sim.live(5 * SECOND)
    assert sim.late == 0
    assert 0 not in sim.rows
    assert sim.closed[-1] == (sim.now - 2 * SECOND, sim.now - SECOND, 40)


@pytest.mark.parametrize("gap", [LONGEST_GAP, LONGEST_GAP + 1, 10**8])
@pytest.mark.parametrize("limit", [7, 1000])
def test_a_gap_in_history_is_closed_as_far_as_a_replay_closes_it(gap, limit):
    sim = Sim("1s", limit)
    sim.history(range(20))
    sim.history(range(20 + gap, 25 + gap))
    sim.wait(2 * SECOND)
    assert sim.rows == [60] * 20 + [0] * LONGEST_GAP + [60] * 3


def test_the_volume_of_a_window_that_was_partly_unwatched_is_not_judged():
    sim = Sim("1h")
    sim.now += 30 * MINUTE
    sim.live(2 * HOUR, tick=MINUTE)
    sim.restart(down=SECOND)
    sim.live(HOUR, tick=MINUTE)
    sim.restart(down=2 * HOUR)
    sim.live(2 * HOUR, tick=MINUTE)
    assert sim.rows == [300, 600, 600, 300, 300, 600]
    assert sim.cut_short == [TODAY, TODAY + 3 * HOUR, TODAY + 5 * HOUR]


def test_days_follow_the_models_time_zone():
    sim = Sim("1d", timezone="Europe/Paris")
    sim.post(Y2020 + 85 * DAY + np.arange(6 * 24) * HOUR)
    sim.wait(2 * SECOND)
    assert sim.rows == [23, 24, 24, 23, 24]


@seeded
@given(st.integers(0, 2**32), st.sampled_from(["1s", "1h", "1d"]), st.integers(1, 40), st.integers(1, 50))
def test_history_in_order_gives_the_grids_windows_however_it_is_sent(seed, window, requests, limit):
    rng, sim = np.random.default_rng(seed), Sim(window, limit)
    length = sim.model.window.micros
    times = Y2020 + np.cumsum(rng.exponential(length / 30, 1500) + (rng.random(1500) < 0.005) * 5 * length)
    times = times.astype(np.int64)
    for request in np.split(times, np.sort(rng.integers(1, len(times), requests))):
        sim.post(request)
        sim.wait(int(rng.choice([TICK, 3 * SECOND])))
        if rng.random() < 0.1:
            sim.restart(down=int(rng.choice([SECOND, DAY])))
    sim.post([times[-1] + 4 * length] * 100)
    sim.wait(2 * SECOND)
    numbers = Grid.of(sim.model).number(times)
    expected = np.bincount(numbers - numbers[0]).tolist()
    assert (sim.late, sim.rows[: len(expected)]) == (0, expected)


_OFFSETS = st.sampled_from([0, 0, 0, -3 * SECOND, 20 * SECOND, -HOUR, DAY, Y2020 - TODAY, -TODAY])
_EVENTS = st.one_of(
    st.tuples(st.just("post"), st.lists(st.tuples(_OFFSETS, st.integers(1, 40)), min_size=1, max_size=3)),
    st.tuples(st.just("wait"), st.sampled_from([TICK, 2 * SECOND, 12 * SECOND])),
    st.tuples(st.just("restart"), st.sampled_from([SECOND, HOUR])),
    st.tuples(st.just("step_clock"), st.sampled_from([-2 * SECOND, 5 * SECOND, 30 * DAY])),
)


@settings(seeded, max_examples=100)
@given(st.lists(_EVENTS, max_size=25))
def test_whatever_happens_each_row_is_counted_once_and_no_window_closes_early_or_twice(events):
    sim = Sim("2s")
    for name, value in events:
        if name == "post":
            sim.post(np.concatenate([[sim.now + offset] * rows for offset, rows in value]))
        else:
            getattr(sim, name)(value)
    sim.live(2 * MINUTE, rows=30, tick=4 * SECOND)
    sim.wait(8 * SECOND)
    assert sum(sim.rows) + sim.late + sim.future == sim.sent
    assert sim.reported_late <= sim.late  # a backfill is no fault
    assert sim.reported_future == sim.future
    starts, ends, _ = np.array(sim.closed).T
    assert (starts[1:] >= ends[:-1]).all()
    assert (ends + sim.model.grace_period <= sim.closed_at).all()


@seeded
@given(st.lists(st.integers(1, 70), max_size=20), st.integers(1, 3))
def test_windows_of_rows_run_from_their_first_row_to_their_last(sizes, limit):
    sim = Sim("25 rows", limit)
    times = np.random.default_rng(0).integers(0, 2 * TODAY, sum(sizes))
    for index, request in enumerate(np.split(times, np.cumsum(sizes)[:-1])):
        sim.post(request)
        if index % 3 == 2:
            sim.restart(down=HOUR)
        sim.wait(TICK)
    assert sim.closed == [(times[at], times[at + 24], 25) for at in range(0, len(times) - 24, 25)]


def batch_schedule(**keys):
    model = Model(name="m", window="batch", features={"x": "numeric"}, **keys)
    return model, schedule_for(model, SchedulePosition())


def test_a_missed_run_is_one_empty_window_a_period_across_restarts():
    model, schedule = batch_schedule(expect_every="1d")
    schedule.expect_from(TODAY)
    missed = []
    for hour in range(80):
        schedule = schedule_for(model, schedule.position())
        schedule.expect_from(TODAY + hour * HOUR)
        missed += [hour] * bool(schedule.close(TODAY + hour * HOUR, 1))
    assert missed == [27, 51, 75]


def test_a_derived_stream_ends_its_batch_once_the_rows_from_before_the_flush_are_scored():
    schedule = schedule_for(derive_model(batch_schedule()[0], "grounding", {}), SchedulePosition())
    schedule.flush(1, TODAY)
    assert schedule.close(TODAY - SECOND, 1) is None  # text that came a second earlier is still waiting
    schedule.admit(np.full(30, TODAY), TODAY + MINUTE, 0)
    assert (schedule.close(TODAY + MINUTE, 1).rows_each, schedule.answered) == (30, [1])


@pytest.mark.parametrize(("rows", "windows_before"), [(1, 3), (3, 40), (3, 400), (50, 400), (50, 100_000)])
def test_serve_and_replay_leave_out_the_same_strays(rows, windows_before):
    sim = Sim("1h")
    times = np.append([Y2020 - windows_before * HOUR] * rows, Y2020 + np.arange(480) * MINUTE)
    sim.post(times)
    sim.wait(MINUTE)
    assert sim.late == without_strays(pl.DataFrame({"time": times}), sim.model)[1]
    assert sim.late == rows * (windows_before > (10 if rows < 10 else 400))


def test_late_rows_join_the_next_window_and_hold_none_open():
    punctual, mixed = Sim("2s"), Sim("2s", max_lateness="1m")
    for sim in (punctual, mixed):
        sim.live(10 * SECOND)
    mixed.post([mixed.now - 30 * SECOND] * 500 + [mixed.now - 2 * MINUTE] * 7)
    mixed.restart(0)
    punctual.restart(0)
    for sim in (punctual, mixed):
        sim.live(20 * SECOND)
    assert mixed.closed_at == punctual.closed_at
    assert sorted(np.subtract(mixed.rows, punctual.rows))[-2:] == [0, 500]
    assert mixed.late == 7
