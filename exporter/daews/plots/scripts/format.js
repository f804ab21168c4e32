// Writes numbers and times for axes and tooltips.

const DAY = 86400;

function formatNumber(value, percent = false) {
  if (percent) return value.toLocaleString("en", { style: "percent", maximumSignificantDigits: 3 });
  return value.toLocaleString("en", { maximumSignificantDigits: 10 });
}

function formatTicks(ticks, percent) {
  const compact = (tick) => tick.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 8 });
  return ticks.map((tick) => (Math.abs(tick) >= 1e4 ? compact(tick) : formatNumber(tick, percent)));
}

// Without a zone, a time is the number of a row.
function formatSpan(start, end, zone) {
  if (!zone) return `rows ${formatNumber(Math.round(start))} to ${formatNumber(Math.round(end))}`;
  const fields = { day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit" };
  const seconds = end - start < 60 ? { second: "2-digit" } : {};
  const format = new Intl.DateTimeFormat("en-GB", { ...fields, ...seconds, timeZone: zone, timeZoneName: "short" });
  return format.formatRange(start * 1000, end * 1000);
}

// A tick names the largest unit that begins at it: the year, the month, the day, or else the time of day.
function formatTimeTicks(ticks, zone) {
  const step = ticks[1] - ticks[0];
  const month = ticks.at(-1) - ticks[0] > 330 * DAY ? "{MMM} ’{YY}" : "{MMM}";
  return ticks.map((tick) => {
    const local = uPlot.tzDate(new Date(tick * 1000), zone);
    let template = step >= 28 * DAY ? (local.getMonth() ? month : "{YYYY}") : "{D} {MMM}";
    if (step < DAY && local.getHours() + local.getMinutes() > 0) template = "{HH}:{mm}";
    return uPlot.fmtDate(step < 60 ? "{HH}:{mm}:{ss}" : template)(local);
  });
}
