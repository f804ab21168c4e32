// Shows what lies under the pointer. It only ever sets text, so that users' names stay text.

const tooltip = document.body.appendChild(document.createElement("div"));
tooltip.className = "plot-tooltip";
tooltip.hidden = true;

// `describe` takes a position from the plot's corner, and returns lines as { text, style, link }.
function attachTooltip(chart, describe) {
  function linesAt(event) {
    const box = chart.over.getBoundingClientRect();
    const isInside = box.left <= event.clientX && event.clientX <= box.right && event.clientY <= box.bottom;
    return isInside ? describe(event.clientX - box.left, event.clientY - box.top) : [];
  }
  chart.root.addEventListener("mousemove", (event) => {
    const lines = linesAt(event);
    chart.root.style.cursor = lines.some((line) => line.link) ? "pointer" : "";
    showTooltip(lines, event);
  });
  chart.root.addEventListener("mouseleave", () => (tooltip.hidden = true));
  // uPlot stops the click that ends a drag. On a touch screen, a tap only shows the tooltip.
  chart.root.addEventListener("click", (event) => {
    const link = linesAt(event).findLast((line) => line.link)?.link;
    if (link && event.pointerType !== "touch") location.assign(link);
  });
}

function showTooltip(lines, { clientX, clientY }) {
  tooltip.replaceChildren(...lines.map(tooltipLine));
  tooltip.hidden = !lines.length;
  tooltip.style.left = "0";
  const { width, height } = tooltip.getBoundingClientRect();
  const fitsRight = clientX + 14 + width < document.documentElement.clientWidth;
  tooltip.style.left = `${fitsRight ? clientX + 14 : Math.max(clientX - 14 - width, 4)}px`;
  tooltip.style.top = `${Math.max(Math.min(clientY + 14, innerHeight - height - 4), 4)}px`;
}

function tooltipLine({ text, style }) {
  const line = document.createElement("div");
  if (style) line.appendChild(document.createElement("i")).className = style;
  line.append(text);
  return line;
}

// A mark is told anywhere along its time, but is only a link where it is drawn.
function markLines(marks, isPointedAt) {
  return marks.slice(-4).map(({ label, style, link }) => ({ text: label, style, link: isPointedAt && link }));
}
