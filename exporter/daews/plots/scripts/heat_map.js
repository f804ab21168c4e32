// Draws a row of cells over time for each column or cohort. The page itself lists the names beside them.

const ROW_HEIGHT = 22;
const SATURATED = 0.8; // a share gets the full colour from here on

function drawHeatMap(spec, element) {
  const options = {
    ...frame(spec, element),
    height: STRIP + ROW_HEIGHT * spec.rows.length + AXIS_HEIGHT,
    padding: [STRIP, 20, 0, 20],
    series: [{}, { show: false }],
    scales: { x: { time: Boolean(spec.zone), range: (_, min, max) => [min, max] }, y: { range: [0, 1] } },
    axes: [{ ...xAxis(spec), grid: { show: false } }, { show: false }],
    hooks: { draw: [(chart) => drawRows(chart, spec), (chart) => drawMarks(chart, spec.marks)] },
  };
  const times = middles(spec.edges);
  const chart = new uPlot(options, [times, times.map(() => 0)], element);
  attachTooltip(chart, (left, top) => {
    const row = spec.rows[rowAt(chart, top, spec.rows.length)];
    const [span, when] = spanAt(chart, spec, left);
    const isOnUnderline = top % ROW_HEIGHT > ROW_HEIGHT - 7;
    return [
      { text: row.label, link: row.link },
      when,
      ...cellLines(row, span),
      ...markLines(marksAt(chart, spec.marks, left), top < 0),
      ...markLines(marksAt(chart, row.marks, left), isOnUnderline),
    ];
  });
  return chart;
}

function cellLines({ layers }, span) {
  const lines = layers
    .filter(({ values, is_share }, layer) => values[span] > 0 || (is_share && !layer && values[span] === 0))
    .map(({ label, values, style, is_share }) => ({
      text: is_share ? `${label}: ${formatNumber(values[span], true)}` : label,
      style,
    }));
  return layers[0].values[span] === null ? [{ text: "not compared", style: "unknown" }, ...lines] : lines;
}

function drawRows(chart, spec) {
  const { ctx, bbox } = chart;
  const pixel = uPlot.pxRatio;
  const lefts = spec.edges.map((edge) => Math.round(chart.valToPos(edge, "x", true)));
  const unknown = hatching(ctx);
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  spec.rows.forEach(({ layers, marks }, row) => {
    const top = bbox.top + (row * ROW_HEIGHT + 1) * pixel;
    function paint(fill, span) {
      ctx.fillStyle = fill;
      ctx.fillRect(lefts[span], top, Math.max(lefts[span + 1] - lefts[span], 1), (ROW_HEIGHT - 6) * pixel);
    }
    layers[0].values.forEach((value, span) => paint(value === null ? unknown : colour("calm"), span));
    for (const { values, style, is_share } of layers) {
      const full = is_share ? SATURATED : 1;
      values.forEach((value, span) => value > 0 && paint(colour(style, value / full), span));
    }
    for (const mark of marks) {
      const [left, width] = markExtent(chart, mark);
      ctx.fillStyle = colour(mark.style);
      ctx.fillRect(left, top + (ROW_HEIGHT - 5) * pixel, width, 3 * pixel);
    }
  });
  ctx.restore();
}

// What is unknown must never look like what is fine.
function hatching(ctx) {
  const size = Math.round(5 * uPlot.pxRatio);
  const tile = new OffscreenCanvas(size, size).getContext("2d");
  tile.strokeStyle = colour("unknown");
  tile.moveTo(0, size);
  tile.lineTo(size, 0);
  tile.stroke();
  return ctx.createPattern(tile.canvas, "repeat");
}
