"""One self-contained HTML page of figures, tables and settings. It runs no script."""

import base64
import io
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

import jinja2
import matplotlib
from matplotlib.figure import Figure

import ketnet
from ketnet.report.style import STYLE
from ketnet.storage.atomic import FilePath, atomic_write


class Badge(NamedTuple):
    """A table cell that is shown as a coloured pill."""

    text: str
    tone: Literal["good", "bad", "neutral"] = "neutral"


class Page:
    """A page that is filled from top to bottom. All text is escaped.

    Figures and tables that follow each other share a row where the window is wide enough.
    """

    def __init__(self, title: str, subtitle: str = "") -> None:
        self.title, self.subtitle = title, subtitle
        self._blocks: list[dict[str, Any]] = []

    def highlights(self, values: Mapping[str, Any]) -> None:
        """Add a row of large figures, each with its name."""
        self._blocks.append({"type": "highlights", "entries": values})

    def heading(self, text: str) -> None:
        """Start a section."""
        self._blocks.append({"type": "heading", "text": text})

    def text(self, text: str) -> None:
        """Add a paragraph."""
        self._blocks.append({"type": "text", "text": text})

    def table(
        self,
        headers: Sequence[Any],
        rows: Iterable[Sequence[Any]],
        title: str = "",
        *,
        wide: bool = True,
    ) -> None:
        """Add a table. Numbers are rounded and set to the right."""
        cells = [list(row) for row in rows]
        numeric = [any(_is_number(row[i]) for row in cells) for i in range(len(headers))]
        block = {"headers": list(headers), "rows": cells, "numeric": numeric}
        self._blocks.append({"type": "table", "title": title, "wide": wide, **block})

    def settings(self, values: Mapping[str, Any], title: str = "Settings") -> None:
        """Add a list of names and values. Those that are None are left out."""
        entries = {name: value for name, value in values.items() if value is not None}
        self._blocks.append({"type": "settings", "title": title, "entries": entries})

    @contextmanager
    def figure(
        self, title: str, caption: str = "", *, size: tuple[float, float] = (5.2, 3.4)
    ) -> Iterator[Any]:
        """Add a plot: draw on the Matplotlib axes that this yields.

        `size` is in inches, and a figure wider than 7 takes a whole row. Give artists with
        thousands of points `rasterized=True`.
        """
        with matplotlib.rc_context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser supplies the font
            figure = Figure(figsize=size, layout="constrained")
            yield figure.add_subplot()
            image = io.BytesIO()
            figure.savefig(image, format="svg", dpi=160, metadata={"Date": None})
        block = {"caption": caption, "image": base64.b64encode(image.getvalue()).decode()}
        self._blocks.append({"type": "figure", "title": title, "wide": size[0] > 7, **block})

    def write(self, path: FilePath) -> None:
        """Write the page atomically."""
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("ketnet.report"),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters["show"] = _show
        html = environment.get_template("page.html").render(
            title=self.title,
            subtitle=self.subtitle,
            blocks=self._blocks,
            version=ketnet.__version__,
        )
        with atomic_write(path) as file:
            file.write(html.encode(errors="replace"))


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _show(value: Any) -> str:
    if not _is_number(value):
        return "" if value is None else str(value)
    if isinstance(value, Integral):
        return f"{int(value):,}" if abs(int(value)) >= 10_000 else str(value)
    if value != value:
        return "\N{EN DASH}"
    return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e4 else f"{value:.3g}"
