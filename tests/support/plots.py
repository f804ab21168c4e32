"""Reads the plots of a page, from its HTML or from a browser."""

import html
import json
import re

# Counts a canvas's pixels of about one colour, which a class of the page gives.
_PIXELS = """(element, style) => {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.className = style;
  probe.style.color = "var(--c)";
  const wanted = getComputedStyle(probe).color.match(/\\d+/g).map(Number);
  probe.remove();
  const canvas = element.querySelector("canvas");
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const near = (at) => data[at + 3] > 200 && wanted.every((value, i) => Math.abs(data[at + i] - value) < 12);
  return Array.from({ length: data.length / 4 }).filter((_, pixel) => near(4 * pixel)).length;
}"""


def plots_in(page: str) -> dict[str, dict]:
    """By their titles. Of several with one title, the first."""
    found = [json.loads(html.unescape(text)) for text in re.findall(r'data-plot="([^"]*)"', page)]
    return {plot["title"]: plot for plot in reversed(found)}


def lines_of(plot: dict) -> dict[str, list]:
    return {series["label"]: series["values"] for series in plot["series"]}


def plot_titled(page, title: str):
    return page.get_by_role("img", name=title, exact=True).first


def painted(plot, style: str) -> int:
    plot.locator("canvas").wait_for()
    return plot.evaluate(_PIXELS, style)


def point(page, plot, across: float, down: float = 0.5) -> None:
    """Moves the mouse to shares of the plot's width and height."""
    plot.scroll_into_view_if_needed()
    box = plot.locator(".u-over").bounding_box()
    page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"], steps=2)


def tooltip_at(page, plot, across: float, down: float = 0.5) -> str:
    point(page, plot, across, down)
    return page.locator(".plot-tooltip").inner_text()


def drag(page, plot, start: float, end: float) -> None:
    point(page, plot, start)
    page.mouse.down()
    point(page, plot, end)
    page.mouse.up()


def complaints_of(page) -> list[str]:
    """Gives a list that gathers the page's errors, and what its policy has blocked."""
    found = []
    page.on("pageerror", lambda error: found.append(str(error)))
    page.on("console", lambda message: message.type == "error" and found.append(message.text))
    return found
