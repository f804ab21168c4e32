// The options of uPlot that all kinds of plot share: size, axes and cursor.

const AXIS_HEIGHT = 24;

function axis(options) {
  const line = { stroke: () => pageColour("--line", 0.6), width: 1 };
  return { font: FONT, stroke: () => pageColour("--muted"), grid: line, ticks: { show: false }, gap: 4, ...options };
}

function xAxis(spec) {
  const values = (_, ticks) => (spec.zone ? formatTimeTicks(ticks, spec.zone) : formatTicks(ticks));
  const title = spec.x_title ? { label: spec.x_title, labelFont: FONT, labelSize: 16 } : {};
  return axis({ values, size: AXIS_HEIGHT, space: 62, ...title });
}

function frame(spec, element) {
  const overTime = spec.edges.length > 0;
  return {
    width: element.clientWidth,
    height: spec.height,
    padding: [STRIP, 20, 0, 0],
    legend: { show: false },
    tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), spec.zone ?? "UTC"),
    cursor: {
      y: false,
      points: { show: false },
      drag: { x: overTime && spec.zoomable, y: false, setScale: false, dist: 6 },
      bind: { dblclick: () => null },
      sync: { key: overTime ? "time" : null, filters: { pub: (type) => type === "mousemove" && overTime } },
    },
  };
}

function middles(edges) {
  return edges.slice(1).map((end, span) => (edges[span] + end) / 2);
}

// Returns the span of a plot over time that lies at a position, with a line that names it.
function spanAt(chart, { edges, zone }, left) {
  const time = chart.posToVal(left, "x");
  const span = Math.max(edges.slice(0, -1).findLastIndex((start) => start <= time), 0);
  return [span, { text: formatSpan(edges[span], edges[span + 1], zone) }];
}

function seriesLines(spec, index) {
  const format = (values) => formatNumber(values[index], spec.percent);
  return spec.series
    .filter(({ values }) => values[index] !== null)
    .map(({ label, values, lower, style }) => ({
      text: `${label}: ${lower ? `${format(lower)} to ` : ""}${format(values)}`,
      style,
    }));
}
