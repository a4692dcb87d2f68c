"""Writing the page, and each figure as PNG, PDF and CSV."""

import base64
import warnings
from pathlib import Path

import jinja2
import matplotlib
import matplotlib.figure

from ldpnet.store.files import csv_text, replacing, write_whole
from ldpnet.store.links import refuse_links
from ldpnet.views.report.contents import contents_of
from ldpnet.views.report.figures import Figure

# Journals refuse the Type 3 fonts that matplotlib embeds by default.
STYLE = {"font.size": 9, "pdf.fonttype": 42, "axes.spines.top": False, "axes.spines.right": False}


def _save(figure: Figure, folder: Path) -> str:
    """Returns the PNG in base64."""
    canvas = matplotlib.figure.Figure(figsize=(6.8, 3.6), layout="constrained")
    figure.draw(canvas.subplots())
    for suffix in ("pdf", "png"):
        with replacing(folder / f"{figure.name}.{suffix}") as file:
            canvas.savefig(file, format=suffix, dpi=200)
    rows = [list(figure.table.columns), *figure.table.itertuples(index=False)]
    write_whole(folder / f"{figure.name}.csv", csv_text(rows).encode())
    return base64.b64encode((folder / f"{figure.name}.png").read_bytes()).decode()


def write_report(folder: Path, out: Path | None = None, audit: Path | None = None) -> Path:
    contents = contents_of(folder, audit)
    if out is None:
        refuse_links(out := folder / "report")
    out.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        pictures = [(figure, _save(figure, out)) for figure in contents.figures if figure]
    templates = jinja2.Environment(loader=jinja2.PackageLoader("ldpnet.views.report", "."), autoescape=True)
    page = out / "report.html"
    write_whole(page, templates.get_template("page.html").render(c=contents, pictures=pictures).encode())
    return page
