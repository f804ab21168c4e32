// Dragging across a plot over time zooms all of them, and the URL's `from` and `until` hold the range.
// A page that can fetch finer data says so with `data-zoom="reload"`. A report zooms into the data that it has.

const reloadsToZoom = document.querySelector("[data-zoom=reload]") !== null;
const zoomable = new Map(); // each chart's full range
let zoomedRange = reloadsToZoom ? null : rangeInUrl();

function rangeInUrl() {
  const query = new URLSearchParams(location.search);
  const range = ["from", "until"].map((name) => Date.parse(query.get(name)) / 1000);
  return range[0] < range[1] ? range : null;
}

function urlWithRange(range) {
  const url = new URL(location.href);
  ["last", "from", "until"].forEach((name) => url.searchParams.delete(name));
  if (range) {
    const [from, until] = range.map((time) => new Date(time * 1000).toISOString().replace(".000", ""));
    url.searchParams.set("from", from);
    url.searchParams.set("until", until);
  }
  return url;
}

function zoomTo(range) {
  if (reloadsToZoom) return location.assign(urlWithRange(range));
  zoomedRange = range;
  // A report in a notebook's frame has no URL of its own.
  if (location.protocol !== "about:") history.replaceState(null, "", urlWithRange(range));
  zoomable.forEach((_, chart) => applyZoom(chart));
}

// A plot that has nothing within the range stays whole.
function applyZoom(chart) {
  const [first, last] = zoomable.get(chart);
  const [min, max] = zoomedRange ? [Math.max(first, zoomedRange[0]), Math.min(last, zoomedRange[1])] : [];
  chart.setScale("x", min < max ? { min, max } : { min: first, max: last });
}

function attachZoom(chart, edges) {
  zoomable.set(chart, [edges[0], edges.at(-1)]);
  applyZoom(chart);
  chart.hooks.setSelect = [
    ({ select: { left, width } }) => {
      chart.setSelect({ width: 0, height: 0 }, false);
      if (width > 0) zoomTo([Math.floor(chart.posToVal(left, "x")), Math.ceil(chart.posToVal(left + width, "x"))]);
    },
  ];
  chart.over.addEventListener("dblclick", () => zoomTo(null));
}
