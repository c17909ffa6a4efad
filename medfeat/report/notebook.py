"""A run as a notebook shows it."""

from medfeat.evaluation.run import Run
from medfeat.report.answer import answer
from medfeat.report.curve_figures import main_figures
from medfeat.report.findings import main_findings
from medfeat.report.rendering import render
from medfeat.report.tables import results_table


class ShownRun(Run):
    """A `Run` that a notebook displays as its answer, results table and main curve."""

    def _repr_html_(self) -> str:
        found, _, _ = main_findings(self)
        parts = {"table": results_table(found), "figures": main_figures(found)[:1]}
        return str(render("notebook.html", answer=answer(found), **parts))
