// Colours come from the page's style sheet, so that plots follow its light and dark themes.

const FONT = "11px system-ui, sans-serif";
const darkTheme = matchMedia("(prefers-color-scheme: dark)");
const knownColours = new Map();

// Returns the colour that a class gives as --c, or that another of the page's properties has.
function colour(style, opacity = 1, property = "--c") {
  const key = `${darkTheme.matches} ${style} ${property}`;
  if (!knownColours.has(key)) {
    const probe = document.body.appendChild(document.createElement("i"));
    probe.className = style;
    probe.style.color = `var(${property})`;
    knownColours.set(key, getComputedStyle(probe).color.match(/[\d.]+/g).slice(0, 3).join(" "));
    probe.remove();
  }
  return `rgb(${knownColours.get(key)} / ${opacity})`;
}

function pageColour(property, opacity = 1) {
  return colour("", opacity, property);
}
