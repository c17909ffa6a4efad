"""Printing a run and a comparison."""

from collections.abc import Iterable, Mapping
from typing import Any

from medfeat.cli.printing import show, show_table, tell
from medfeat.evaluation import wording
from medfeat.evaluation.run import Run
from medfeat.pipeline.flow import flow_sentences


def show_run(run: Run) -> None:
    metrics = run.metrics
    results = metrics["results"]
    flows = (line for result in results for line in flow_sentences(result["flow"]))
    tell(*dict.fromkeys(flows), *metrics["notes"])
    names = wording.headline_metrics(metrics["unit"])
    each = "lesion" if metrics["unit"] == "candidates" else metrics["unit"].removesuffix("s")
    show(
        "",
        f"{wording.protocol_sentence(metrics['protocol'])} "
        f"Results by {each}, with 95 % intervals by patient.",
    )
    show_table(
        ["Pipeline", *map(wording.metric_title, names)],
        (
            [row["pipeline"], *(wording.figure(name, row["metrics"].get(name)) for name in names)]
            for row in [*results, metrics["no_skill"]]
        ),
    )
    if metrics["unit"] != "candidates" and len(metrics["classes"]) == 2:
        show(f"The positive class is '{metrics['classes'][1]}'; evaluation.positive changes it.")
    if metrics["unit"] == "candidates":
        show(*dict.fromkeys(_reach(result) for result in results))
    if any(result["metrics"][names[0]]["low"] is None for result in results):
        show(wording.WITHHELD)
    show(*wording.cautions(metrics))


def show_differences(pairs: Iterable[Mapping[str, Any]]) -> None:
    show_table(
        ["First", "Second", "Difference", "p", "Verdict"],
        (
            [
                pair["first"],
                pair["second"],
                wording.figure(pair["metric"], pair, signed=True),
                *wording.verdict(pair["p"]),
            ]
            for pair in pairs
        ),
    )


def _reach(result: Mapping[str, Any]) -> str:
    reached = wording.figure("lesions_reached", result["metrics"]["lesions_reached"])
    each = result["flow"]["used"] / result["flow"]["cases"]
    return f"Candidates reach {reached} of the lesions, at {each:.1f} candidates a scan."
