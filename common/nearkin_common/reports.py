"""Reports: one self-contained HTML page, from a service's template and matplotlib charts.

A service's template extends "page.html" and can import "parts.html". Both are in templates/.
"""

import io
import warnings
from datetime import UTC, datetime
from pathlib import Path

import jinja2
import matplotlib as mpl
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nearkin.errors import InvalidInput
from nearkin_common.outputs import plain

# Okabe and Ito's colours, which colour-blind readers can tell apart, and three of Paul Tol's.
COLORS = [
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9"),
    *("#d55e00", "#332288", "#999933", "#882255", "#1c2530"),
]
GRAY = "#98a2ad"

_INK, _RULE = "#5b6673", "#e3e7ec"
_SIZE = 4.2, 3.0  # in inches: so small that a phone does not shrink the text


def chart(
    x_label: str = "",
    y_label: str = "",
) -> Axes:
    """Axes to draw on and pass to `svg`."""
    axes = Figure(_SIZE, layout="constrained").add_subplot()
    axes.set_prop_cycle(color=COLORS)
    axes.set_xlabel(x_label, color=_INK)
    axes.set_ylabel(y_label, color=_INK)
    axes.tick_params(which="both", colors=_INK, length=0, pad=6)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(GRAY)
    axes.grid(axis="y", color=_RULE)
    axes.set_axisbelow(True)
    return axes


def svg(axes: Axes) -> Markup:
    """The chart as an element of the page. Its text stays text, whatever users wrote."""
    figure, drawing = axes.get_figure(root=True), io.StringIO()
    assert figure is not None
    for text in figure.findobj(mpl.text.Text):
        text.set_parse_math(False)
    with (
        mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "nearkin"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text
        bare = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(drawing, format="svg", transparent=True, metadata=bare)
    document = drawing.getvalue()
    return Markup(document[document.index("<svg") :])


def write_report(path: Path, template: Path, **context: object) -> None:
    """Render the file `template` into `path`. All text in `context` is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, Path(__file__).with_name("templates")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda share, digits=1: f"{share:.{digits}%}"
    environment.filters["thousands"] = lambda count: f"{count:,.0f}"
    environment.filters["plain"] = plain
    page = environment.get_template(template.name).render(today=datetime.now(UTC).date(), **context)
    try:
        path.write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InvalidInput(f"cannot write {path}: {error.strerror}") from error
