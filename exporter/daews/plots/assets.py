"""The script and the style sheet of the plots. Pages hold both inline, and allow the script by its hash."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files

from markupsafe import Markup

_PACKAGE = files("daews.plots")
# A report is a single file, in which modules could not import each other. So they share one scope.
_MODULES = ("theme", "format", "marks", "tooltip", "zoom", "frame", "lines", "categories", "heat_map", "main")


def _read(*path: str) -> str:
    return _PACKAGE.joinpath(*path).read_text(encoding="utf-8")


@cache
def _script() -> str:
    licence = f"/*! uPlot\n{_read('uplot', 'LICENSE')}*/"
    modules = "\n".join(_read("scripts", f"{name}.js") for name in _MODULES)
    return f'{licence}\n{_read("uplot", "uPlot.iife.min.js")}\n(() => {{\n"use strict";\n{modules}}})();'


def plot_script() -> Markup:
    """Returns the element that draws all plots above it."""
    return Markup(f"<script>{_script()}</script>")


@cache
def plot_style() -> Markup:
    return Markup(f"{_read('uplot', 'uPlot.min.css')}\n{_read('templates', 'plots.css')}")


def content_policy(style: str) -> str:
    """Returns a Content-Security-Policy that allows nothing but this inline style sheet and the script."""
    allowed = f"style-src {_hash_source(style)}; script-src {_hash_source(_script())}"
    return f"default-src 'none'; {allowed}; img-src data:"


@cache
def _hash_source(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
