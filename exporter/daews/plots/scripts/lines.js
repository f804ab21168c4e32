// Draws lines, bands, points and upright bars, over time or over any other number.

function drawLines(spec, element) {
  const overTime = spec.edges.length > 0;
  const data = [overTime ? middles(spec.edges) : spec.x];
  const series = [{}];
  const bands = [];
  for (const each of spec.series) {
    data.push(each.values);
    series.push(seriesOptions(each));
    if (each.lower) {
      data.push(each.lower);
      series.push(seriesOptions(each));
      bands.push({ series: [series.length - 2, series.length - 1], fill: () => colour(each.style, each.style === "reference" ? 0.3 : 0.14) });
    }
  }
  const margin = overTime ? 0 : (spec.x.at(-1) - spec.x[0]) / 30 || 1;
  const options = {
    ...frame(spec, element),
    series,
    bands,
    scales: {
      x: { time: Boolean(spec.zone), range: (_, min, max) => [min - margin, max + margin] },
      y: { range: (_, min, max) => yRange(spec, min, max) },
    },
    axes: [xAxis(spec), yAxis(spec)],
    hooks: { draw: [(chart) => drawMarks(chart, spec.marks)] },
  };
  const chart = new uPlot(options, data, element);
  attachTooltip(chart, (left, top) => {
    const nearest = chart.posToIdx(left);
    const [index, heading] = overTime
      ? spanAt(chart, spec, left)
      : [nearest, { text: spec.x_labels[nearest] ?? formatNumber(spec.x[nearest]) }];
    return [heading, ...seriesLines(spec, index), ...markLines(marksAt(chart, spec.marks, left), top < REACH)];
  });
  return chart;
}

function seriesOptions({ style, shape, dashed, values }) {
  const stroke = () => colour(style);
  const noPoints = { show: false };
  if (shape === "band") return { stroke: () => colour(style, style === "reference" ? 0 : 0.5), width: 1, points: noPoints };
  if (shape === "points") return { stroke, paths: () => null, points: { show: true, size: 7, fill: stroke } };
  if (shape === "bars") {
    const paths = uPlot.paths.bars({ size: [0.92, 48] });
    const isBackdrop = style === "reference";
    return { stroke, width: isBackdrop ? 0 : 1, fill: () => colour(style, isBackdrop ? 0.5 : 0.25), paths, points: noPoints };
  }
  // A value between two gaps has no line, so it gets a point.
  const isAlone = (index) => values[index] !== null && (values[index - 1] ?? values[index + 1] ?? null) === null;
  const points = { show: false, filter: () => [...values.keys()].filter(isAlone), size: 4, fill: stroke };
  return { stroke, width: dashed ? 1.2 : 1.6, dash: dashed ? [4 * uPlot.pxRatio, 3 * uPlot.pxRatio] : [], points };
}

function yRange(spec, min, max) {
  if (min === null) return [0, spec.y_limit ?? 1];
  if (spec.from_zero) return [0, spec.y_limit ?? (max * 1.08 || (spec.percent ? 0.05 : 1))];
  return uPlot.rangeNum(min, max, 0.08, true);
}

function yAxis(spec) {
  const longest = (labels) => Math.max(4, ...(labels ?? []).map((label) => label.length));
  return axis({
    values: (_, ticks) => formatTicks(ticks, spec.percent),
    size: (_, labels) => 10 + 6.5 * longest(labels),
    space: 28,
  });
}
