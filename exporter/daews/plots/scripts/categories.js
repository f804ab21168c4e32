// Draws a pair of level bars for each category. The page itself lists the names beside them.

function drawCategories(spec, element) {
  const count = spec.x_labels.length;
  const bars = ({ style }, position) => ({
    fill: () => colour(style, style === "reference" ? 0.6 : 1),
    width: 0,
    paths: uPlot.paths.bars({ size: [0.36], align: position ? 1 : -1 }),
    points: { show: false },
  });
  const options = {
    ...frame(spec, element),
    padding: [STRIP, 16, 0, 10],
    cursor: { show: false },
    series: [{}, ...spec.series.map(bars)],
    scales: {
      x: { time: false, ori: 1, dir: -1, range: [-0.5, count - 0.5] },
      y: { ori: 0, range: (_, min, max) => [0, max * 1.04 || 1] },
    },
    axes: [
      { show: false, side: 3 },
      axis({ side: 2, size: AXIS_HEIGHT, space: 50, values: (_, ticks) => formatTicks(ticks, spec.percent) }),
    ],
  };
  const chart = new uPlot(options, [[...spec.x_labels.keys()], ...spec.series.map(({ values }) => values)], element);
  attachTooltip(chart, (_, top) => {
    const index = rowAt(chart, top, count);
    return [{ text: spec.x_labels[index] }, ...seriesLines(spec, index)];
  });
  return chart;
}

function rowAt(chart, top, count) {
  return Math.min(Math.max(Math.floor((top / chart.over.clientHeight) * count), 0), count - 1);
}
