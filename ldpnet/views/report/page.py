"""Writing the page, and each figure as PNG, PDF and CSV."""

import base64
import warnings
from pathlib import Path

import jinja2
import matplotlib
import matplotlib.figure

from ldpnet.store.files import csv_text
from ldpnet.views.report.contents import contents_of
from ldpnet.views.report.figures import Figure

# Journals refuse the Type 3 fonts that matplotlib embeds by default.
STYLE = {"font.size": 9, "pdf.fonttype": 42, "axes.spines.top": False, "axes.spines.right": False}


def _save(figure: Figure, folder: Path) -> str:
    """Returns the PNG in base64."""
    canvas = matplotlib.figure.Figure(figsize=(6.8, 3.6), layout="constrained")
    figure.draw(canvas.subplots())
    canvas.savefig(folder / f"{figure.name}.pdf")
    canvas.savefig(folder / f"{figure.name}.png", dpi=200)
    rows = [list(figure.table.columns), *figure.table.itertuples(index=False)]
    (folder / f"{figure.name}.csv").write_text(csv_text(rows), encoding="utf-8")
    return base64.b64encode((folder / f"{figure.name}.png").read_bytes()).decode()


def write_report(folder: Path, out: Path) -> Path:
    contents = contents_of(folder)
    out.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        pictures = [(figure, _save(figure, out)) for figure in contents.figures if figure]
    templates = jinja2.Environment(loader=jinja2.PackageLoader("ldpnet.views.report", "."), autoescape=True)
    page = out / "report.html"
    page.write_text(
        templates.get_template("page.html").render(c=contents, pictures=pictures), encoding="utf-8"
    )
    return page
