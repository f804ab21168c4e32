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

// uPlot's table of formats: the least step, the usual format, and those of a new year, month and day.
const TIME_TICKS = [
  [365 * DAY, "{YYYY}", null, null, null, null, null, null, 0],
  [28 * DAY, "{MMM}", "{MMM} {YYYY}", null, null, null, null, null, 0],
  [DAY, "{D} {MMM}", null, null, null, null, null, null, 0],
  [60, "{HH}:{mm}", "{D} {MMM}", null, "{D} {MMM}", null, null, null, 0],
  [0.001, "{HH}:{mm}:{ss}", null, null, null, null, null, null, 0],
];
