"""Writing a report into a run's folder."""

from pathlib import Path

from medfeat.pipeline.flow import counted
from medfeat.report import curve_figures, diagrams, tables
from medfeat.report.answer import answer
from medfeat.report.checklist import LEFT_TO_AUTHORS, checklist_table
from medfeat.report.findings import Findings
from medfeat.report.methods import methods_paragraph
from medfeat.report.rendering import render
from medfeat.writers.tables import write_csv, write_frame

REPORT, LOCAL_GALLERY, KEY = "report.html", "gallery-local.html", "pseudonyms.csv"


def write_report(found: Findings, folder: Path) -> None:
    figures = {
        "flow": [diagrams.flow_figure(found)],
        "ranking": [*diagrams.ranking_figures(found), *curve_figures.rival_figures(found)],
        "curves": [*curve_figures.main_figures(found), diagrams.confusion_figure(found)],
        "probabilities": curve_figures.probability_figures(found),
    }
    listed = {
        "flow": [tables.flow_table(found)],
        "results": [tables.results_table(found)],
        "comparisons": [*tables.difference_tables(found), *tables.tuning_tables(found)],
        "details": [
            *tables.lesion_tables(found),
            *tables.level_tables(found),
            *tables.subgroup_tables(found),
        ],
        "decisions": [tables.decisions_table(found)],
        "settings": [tables.settings_table(found)],
        "checklist": [checklist_table(found)],
        "unprinted": list(tables.figure_tables(found)),
    }
    panels, more_panels = diagrams.timeline_panels(found)
    notes = found.best["flow"]["notes"].items()
    page = render(
        REPORT,
        found=found,
        answer=answer(found),
        figures=figures,
        tables=listed,
        notes=[
            *(f"In {counted(n, 'cases')}: {note}" for note, n in notes),
            *found.metrics["notes"],
        ],
        panels=panels,
        more_panels=more_panels,
        videos=found.frames["pseudonym"].nunique() if panels else 0,
        methods=methods_paragraph(found),
        left_to_authors=LEFT_TO_AUTHORS,
    )
    files = {REPORT: page} | {f"figures/{f.name}.svg": f.svg for g in figures.values() for f in g}
    if panels:
        files["figures/timelines.svg"] = render("timelines.svg", panels=panels)
        frames = found.frames.round(4).rename(columns={"unit": "frame"})
        write_frame(folder / "tables" / "timelines.csv", frames)
    if not found.gallery.shareable:
        files[LOCAL_GALLERY] = render(LOCAL_GALLERY, found=found)
    (folder / "figures").mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    for table in (table for group in listed.values() for table in group if table.records):
        columns = list(dict.fromkeys(name for record in table.records for name in record))
        write_csv(folder / "tables" / f"{table.name}.csv", columns, table.records)
    write_frame(folder / KEY, found.key)
