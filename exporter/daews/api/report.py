"""What the results of `compare` and `replay` have in common."""

import html
import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

if TYPE_CHECKING:
    import pandas as pd

_NOTEBOOK_HEIGHT = 720  # pixels


class Report(ABC):
    """A result that shows itself in a notebook, turns into a frame, and saves as HTML."""

    @abstractmethod
    def to_html(self) -> str:
        """Returns the report as one page that needs no other file."""

    @abstractmethod
    def to_frame(self) -> pl.DataFrame:
        """Returns the findings as a Polars frame."""

    def to_pandas(self) -> "pd.DataFrame":
        """Returns the findings as a pandas frame. Only this needs pandas."""
        return self.to_frame().to_pandas()

    def save_html(self, path: str | os.PathLike[str]) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(self.to_html(), encoding="utf-8")

    def _repr_html_(self) -> str:
        """The iframe keeps the page's styles and script apart from the notebook's."""
        # Without this base, a link within the page would load the notebook's address into the iframe.
        page = self.to_html().replace("<head>", '<head><base href="about:srcdoc">', 1)
        return (
            f'<iframe title="daews report" sandbox="allow-scripts" srcdoc="{html.escape(page)}" '
            f'style="width: 100%; height: {_NOTEBOOK_HEIGHT}px; border: 0; resize: vertical"></iframe>'
        )
