"""Reads a summary as a person would, and computes each of its figures again from the raw rows.

The cohort, the column and the period of a figure are taken from the words. Only what the words round or
leave open comes from the stored measurements: the exact bounds, and where the period before a step lies.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl
import pytest

NUMBER = r"[-+]?\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?"
SHARE = rf"{NUMBER}%"
LENGTH = r"(?:\d+ )?(?:day|hour|minute)s?(?: \d+ (?:hour|minute)s?)*"
SECONDS = {"day": 86_400, "hour": 3600, "minute": 60}
# The anchor is a mean over the reference's windows, so it is not quite the mean of its rows.
USUAL_DEVIATIONS, USUAL_SHARE = 0.03, 0.02


def value_of(text):
    return float(text.rstrip("%").replace(",", "")) / (100 if text.endswith("%") else 1)


def assert_written(text, truth, slack=0.0):
    """The text is the truth, rounded to the digits that it has, and to three or more if it is no share."""
    decimals = len(text.rstrip("%").partition("e")[0].partition(".")[2])
    tolerance = 0.5 * 10**-decimals / (100 if text.endswith("%") else 1)
    if not text.endswith("%") and text[0] not in "+-":
        tolerance = min(tolerance, 0.005 * abs(truth))
    assert abs(value_of(text) - truth) <= tolerance + slack + 1e-6, f"{text} should be {truth:.6g}"


def seconds_in(length):
    return sum(
        int(count or 1) * SECONDS[unit] for count, unit in re.findall(r"(\d*) ?(day|hour|minute)", length)
    )


@dataclass(frozen=True)
class RawRows:
    """They have the time in seconds as `t`, and the one cohort column `site`."""

    reference: pl.DataFrame
    live: pl.DataFrame

    def check(self, summary, findings, cohorts):
        """Asserts that every figure is true. Returns the kinds of figure that it has met."""
        body, _, rest = summary.removeprefix("Outcome evidence. ").partition(" As of ")
        if not rest:
            assert not re.search(r"(?<![\w=.])\d", body), f"a figure has no period: {summary}"
            return set()
        time, _, rest = rest.partition(" UTC.")
        end = datetime.fromisoformat(time).replace(tzinfo=UTC).timestamp()
        body, _, also = body.partition(" Also in ")
        assert set(re.findall(r"site=\w+", also)) <= set(cohorts)
        met, cohort, clauses = set(), None, []
        for text in body.rstrip(".").split("; "):
            place, column, text = re.fullmatch(
                r"(?:[Ii]n (all traffic|site=\w+), )?(?:(\w+): )?(.*)", text
            ).groups()
            cohort = place.replace(" traffic", "") if place else cohort
            finding = next(each for each in findings if each.text == text and each.feature == column)
            clauses.append(Clause(self, text, cohort, column, end, finding.measurements))
            met |= clauses[-1].check()
        return met | clauses[0].check_other_cohorts(rest, cohorts)


class Clause:
    """One finding's words. Each pattern that is found is checked and struck out, and no digit may remain."""

    def __init__(self, rows, text, cohort, column, end, measurements):
        self.rows, self.text, self.column, self.end = rows, text, column, end
        self.measured = {each.role: each for each in reversed(measurements)}
        self.own = pl.lit(True) if cohort == "all" else pl.col("site") == cohort.removeprefix("site=")
        self.peers, self.met = ~self.own, set()
        length = re.search(rf"in the last ({LENGTH})", text)
        self.start = end - seconds_in(length[1]) if length else None
        if length:
            stored = self.measured["change"]
            assert (stored.cohorts, stored.column or column) == ([cohort], column or stored.column)
            assert (stored.period.start.timestamp(), stored.period.end.timestamp()) == (self.start, end)

    def check(self):
        for read in (
            self.segment,
            self.failures,
            self.volume,
            self.boundary,
            self.factor,
            self.mix,
            self.labels,
            self.values,
        ):
            read()
        assert not re.search(r"(?<![\w=.])\d", self.text), f"a figure was not checked: {self.text}"
        return self.met

    def take(self, kind, pattern):
        found = re.search(pattern, self.text)
        if found:
            self.text = self.text[: found.start()] + self.text[found.end() :]
            self.met.add(kind)
        return found

    def during(self, where, start=None, end=None):
        period = pl.col("t").is_between(start or self.start, end or self.end, closed="left")
        return self.rows.live.filter(where & period)

    def usual(self, where, statistic, rows):
        """What the reference shows of the same sites, weighted by the `rows` that each has had."""
        by_site = self.rows.reference.filter(where).group_by("site").agg(usual=statistic.mean())
        return rows.join(by_site, "site")["usual"].mean()

    def segment(self):
        if found := self.take("segment", r"where (\w+)([=<>])([^,]+),"):
            column, limit = pl.col(found[1]), found[3]
            holds = column == limit if found[2] == "=" else column > float(limit)
            self.own = column < float(limit) if found[2] == "<" else holds
            self.peers = ~self.own

    def failures(self):
        pattern = (
            rf"({SHARE}) of the values are missing(?:, against ({SHARE}) usually)? \(({NUMBER}) of ({NUMBER})"
        )
        if not (found := self.take("missing", rf"{pattern} in the last {LENGTH}")):
            return
        missing, rows = pl.col(self.column).is_null(), self.during(self.own)
        assert_written(found[1], rows.select(missing.mean()).item())
        assert_written(found[2] or "0.0%", self.usual(self.own, missing, rows), USUAL_SHARE)
        assert (value_of(found[3]), value_of(found[4])) == (rows[self.column].null_count(), rows.height)
        if found := self.take("newest", rf"and ({SHARE}) in the last ({LENGTH})"):
            newest = self.during(self.own, self.end - seconds_in(found[2]))
            assert_written(found[1], newest.select(missing.mean()).item())

    def check_other_cohorts(self, text, named):
        others, missing = ~("site=" + pl.col("site")).is_in(named), pl.col(self.column or "t").is_null()
        if "other cohorts do not have them" in text:
            for (_,), rows in self.during(others).group_by("site"):
                assert (
                    rows.select(missing.mean()).item()
                    < self.usual(others, missing, rows) + 0.05 + 1 / rows.height
                )
            return {"structured"}
        if found := re.search(rf"other cohorts, ({SHARE}) of \w+ is missing, against ({SHARE})", text):
            rows = self.during(others)
            assert_written(found[1], rows.select(missing.mean()).item())
            assert_written(found[2], self.usual(others, missing, rows), USUAL_SHARE)
            return {"shared"}
        return set()

    def volume(self):
        if not (
            found := self.take("volume", rf"({NUMBER}) came in the last {LENGTH}, against ({NUMBER}) exp")
        ):
            return
        rows, times = self.during(self.own).height, self.rows.reference["t"]
        rate = self.rows.reference.filter(self.own).height / (times.max() - times.min())
        assert value_of(found[1]) == rows
        assert value_of(found[2]) == pytest.approx(rate * (self.end - self.start), rel=0.3)  # it is learned
        assert ("no rows arrive" in self.text) == (rows == 0)
        if share := self.take("volume", rf"({SHARE}) of the expected rows did not"):
            assert_written(share[1], 1 - rows / self.measured["change"].expected)

    def mix(self):
        pattern = rf"site=(\w+) [a-z ]+ ({SHARE}) of rows, against ({SHARE}) usually \(({NUMBER}) rows"
        if found := self.take("mix", rf"{pattern} in the last {LENGTH}"):
            rows = self.during(self.own)
            assert_written(found[2], (rows["site"] == found[1]).mean())
            assert_written(found[3], (self.rows.reference["site"] == found[1]).mean(), USUAL_SHARE)
            assert value_of(found[4]) == rows.height

    def boundary(self):
        pattern = rf"mean is ({NUMBER}), (no longer )?above the boundary of ({NUMBER}) \(in the last {LENGTH}"
        if found := self.take("boundary", pattern):
            mean = self.during(self.own)[self.column].mean()
            assert_written(found[1], mean)
            assert (mean > value_of(found[3])) != bool(found[2])

    def factor(self):
        if found := self.take("factor", rf"about x({NUMBER})"):
            broken = self.during(self.own, self.measured["change"].period.start.timestamp())[self.column]
            usual = self.rows.reference.filter(self.own)[self.column].median()
            assert value_of(found[1]) == pytest.approx(broken.median() / usual, rel=0.35)

    def labels(self):
        if not (found := self.take("labels", rf"({NUMBER}) labels in the last {LENGTH}")):
            return
        rows, error = self.during(self.own), pl.col("p") - pl.col("y")
        assert value_of(found[1]) == rows.height
        pattern = rf"the (MAE|Brier score) is ({NUMBER}), against ({NUMBER}) in the reference \(({SHARE})"
        if found := self.take("loss", pattern):
            loss = (error.abs() if found[1] == "MAE" else error**2).mean()
            now, usual = rows.select(loss).item(), self.rows.reference.filter(self.own).select(loss).item()
            assert_written(found[2], now)
            assert_written(found[3], usual, 0.01 * usual)
            assert_written(found[4], now / usual - 1, 0.01 * now / usual)
        # What a fitted model expects of the labels cannot be computed from the rows, and is not checked.
        statistics = {
            rf"MAE is ({NUMBER})": error.abs(),
            rf"the mean label is ({NUMBER})": pl.col("y"),
            rf"accuracy is ({SHARE})": (pl.col("p") > 0.5) == (pl.col("y") == 1),
            rf"1 is ({SHARE}) of labels": pl.col("y"),
        }
        for pattern, statistic in statistics.items():
            if found := self.take("diagnosis", rf"{pattern}, against {NUMBER}%? expected from"):
                assert_written(found[1], rows.select(statistic.mean()).item())

    def values(self):
        if not (found := self.take("values", rf"\(({NUMBER}) values in the last {LENGTH}\)")):
            return
        has_value = pl.col(self.column).is_not_null()
        own, peers = self.own & has_value, self.peers & has_value
        assert value_of(found[1]) == self.during(own).height
        written, statistic = self.statistic()
        is_mean = not written.endswith("%")
        deviation = self.rows.reference[self.column].std(ddof=0) if is_mean else 1
        slack = 0 if "segment" in self.met else USUAL_DEVIATIONS * deviation if is_mean else USUAL_SHARE

        def figures(where, *period):
            rows = self.during(where, *period)
            usual = 0 if "segment" in self.met else self.usual(where, statistic, rows)
            return rows.select(statistic.mean()).item(), usual

        value, usual = figures(own)
        assert_written(written, value)
        if found := self.take("usual", rf"against ({NUMBER}%?) usually"):
            assert_written(found[1], usual, slack)
        move, before = value - usual, ()
        pattern = rf"after ({NUMBER}%?)(?: against ({NUMBER}%?))? in the ({LENGTH}) before the step"
        if found := self.take("step", pattern):
            period = self.measured["before"].period
            before = period.start.timestamp(), period.end.timestamp()
            assert before[1] - before[0] == seconds_in(found[3])
            assert before[1] <= self.start
            earlier, usual = figures(own, *before)
            assert_written(found[1], earlier)
            assert_written(found[2] or "0", usual, slack)
            move -= earlier - usual
        if " while " in self.text:
            move -= self.move_of_peers(lambda *period: figures(peers, *period), before, slack) * (
                "relative to" in self.text
            )
        self.headline(move, deviation, slack)

    def statistic(self):
        """Returns the figure as it is written, and the expression whose mean it is."""
        column = pl.col(self.column)
        if found := self.take("mean", rf"mean ({NUMBER})"):
            return found[1], column
        if found := self.take("category", rf"(\w+) (?:rose|fell|is)[a-z ,]* ({SHARE}) of values(?=,)"):
            self.text += found[0].split()[1] + " relative to" * ("relative to" in found[0])
            return found[2], column == found[1]
        found = self.take("share", rf"({SHARE}) of values are ((?:[a-z ]|{NUMBER}(?<!,))+)")
        bounds = self.measured["change"].bounds
        for written, bound in zip(re.findall(NUMBER, found[2]), bounds, strict=True):
            assert_written(written, bound)
        between = column.is_between(bounds[0], bounds[-1], closed="right")
        shares = {"above": column > bounds[0], "or less": column <= bounds[0], "between": between}
        return found[1], next((share for word, share in shares.items() if word in found[2]), ~between)

    def move_of_peers(self, figures, before, slack):
        value, usual = figures()
        earlier, earlier_usual = figures(*before) if before else (0, 0)
        move = value - usual - (earlier - earlier_usual)
        if found := self.take("peers", rf"(?:peers|other rows) are (up|down) by ({NUMBER})"):
            assert_written(found[2], move if found[1] == "up" else -move, slack)
        elif found := self.take("peers", rf"peers it went from ({SHARE}) to ({SHARE})"):
            assert_written(found[1], earlier)
            assert_written(found[2], value)
        elif found := self.take("peers", rf"peers it is ({SHARE}), against ({SHARE})"):
            assert_written(found[1], value)
            assert_written(found[2], usual, slack)
        return move

    def headline(self, move, deviation, slack):
        if found := self.take("move", rf"(up|down) by ({NUMBER}) \(({NUMBER}) sd\)"):
            assert_written(found[2], move if found[1] == "up" else -move, 2 * slack)
            assert_written(found[3], move / deviation, 2 * slack / deviation + 0.01 * abs(move) / deviation)
        elif "spread out" in self.text:
            self.met.add("spread")
            assert ("more spread" in self.text) == (move > 0)
        elif "rose" in self.text or "fell" in self.text:
            assert ("rose" in self.text) == (move > 0)
