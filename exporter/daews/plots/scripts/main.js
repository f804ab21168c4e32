// Draws each plot of the page once it has a width, so that those in folded sections cost nothing.

const DRAW = { lines: drawLines, categories: drawCategories, heat_map: drawHeatMap };
const charts = new Map(); // by element

function fit(element) {
  const chart = charts.get(element);
  if (chart) {
    if (chart.width !== element.clientWidth) chart.setSize({ width: element.clientWidth, height: chart.height });
    return;
  }
  const spec = JSON.parse(element.dataset.plot);
  charts.set(element, DRAW[spec.kind](spec, element));
  if (spec.edges.length && spec.zoomable) attachZoom(charts.get(element), spec.edges);
}

const resizes = new ResizeObserver((entries) => {
  const visible = entries.map(({ target }) => target).filter((element) => element.clientWidth > 0);
  requestAnimationFrame(() => visible.forEach(fit));
});
function watchPlots() {
  const unfolded = [...document.querySelectorAll("[data-plot]")].filter((each) => !each.closest("details:not([open])"));
  for (const element of unfolded.filter((each) => !charts.has(each))) {
    if (element.clientWidth > 0) fit(element);
    resizes.observe(element);
  }
}

// A link to something folded away unfolds it.
function unfoldTarget() {
  const target = document.getElementById(location.hash.slice(1));
  for (let fold = target?.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  watchPlots();
  target?.scrollIntoView();
}

unfoldTarget();
addEventListener("hashchange", unfoldTarget);
document.addEventListener("toggle", watchPlots, true);
document.addEventListener("change", ({ target }) => target.matches("[data-submits]") && target.form.requestSubmit());
darkTheme.addEventListener("change", () => charts.forEach((chart) => chart.redraw(false, true)));
