// Draws marks, such as warnings, pauses and releases, and finds those under the cursor.

const STRIP = 10; // the height of the strip along a plot's top that holds spans, in pixels
const REACH = 4; // a mark is hit within this many pixels

// Returns where a mark begins and ends on the canvas. Even the shortest stays visible.
function markExtent(chart, mark) {
  const [left, right] = [mark.start, mark.end ?? mark.start].map((x) => chart.valToPos(x, "x", true));
  return [left, Math.max(right - left, (mark.end === null ? 1 : 3) * uPlot.pxRatio)];
}

function drawMarks(chart, marks) {
  const { ctx, bbox } = chart;
  const pixel = uPlot.pxRatio;
  let freeFrom = -Infinity; // tags must not overlap
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, 0, bbox.width, bbox.top + bbox.height);
  ctx.clip();
  Object.assign(ctx, { font: FONT.replace("11", 11 * pixel), textAlign: "left", textBaseline: "top" });
  for (const mark of marks) {
    const [left, width] = markExtent(chart, mark);
    ctx.fillStyle = colour(mark.style, mark.shaded ? 0.3 : 1);
    if (mark.shaded) ctx.fillRect(left, bbox.top, width, bbox.height);
    else if (mark.end !== null) ctx.fillRect(left, 2 * pixel, width, 5 * pixel);
    else ctx.fillRect(left, 0, 1.5 * pixel, bbox.top + bbox.height);
    if (mark.tag && left >= freeFrom) freeFrom = drawTag(chart, mark, left);
  }
  ctx.restore();
}

// Writes a mark's tag to its right, or to its left at the plot's end. Returns where the tag ends.
function drawTag({ ctx, bbox }, mark, left) {
  const pixel = uPlot.pxRatio;
  const width = ctx.measureText(mark.tag).width + 6 * pixel;
  const start = left + width < bbox.left + bbox.width ? left + 2 * pixel : left - width;
  ctx.fillStyle = pageColour("--paper", 0.85);
  ctx.fillRect(start, bbox.top, width, 14 * pixel);
  ctx.fillStyle = pageColour("--ink");
  ctx.fillText(mark.tag, start + 3 * pixel, bbox.top + 2 * pixel);
  return start + width;
}

function marksAt(chart, marks, left) {
  const position = (x) => chart.valToPos(x, "x");
  return marks.filter(
    (mark) => position(mark.start) - REACH <= left && left <= position(mark.end ?? mark.start) + REACH,
  );
}
