"""What CLAIM (Mongan et al., 2020) and TRIPOD+AI (Collins et al., 2024) ask, by topic."""

from medfeat.evaluation.wording import figure, metric_title
from medfeat.report import methods
from medfeat.report.findings import Findings
from medfeat.report.tables import Row, Table

_BOTH, _CLAIM, _TRIPOD = "CLAIM, TRIPOD+AI", "CLAIM", "TRIPOD+AI"
LEFT_TO_AUTHORS = (
    "The clinical question, and how the model is meant to be used.",
    "Where and when the data were gathered, with what equipment, and who was eligible.",
    "The patients' ages, sexes and other characteristics.",
    "How the labels were established, by whom, and how well the raters agreed.",
    "Why the study has this size.",
    "Ethical approval, consent, registration, funding and conflicts of interest.",
    "Where the data, the code and the model can be had.",
)


def checklist_table(found: Findings) -> Table:
    protocol, primary = found.metrics["protocol"], found.primary
    result, chance = (
        figure(primary, row["metrics"][primary]) for row in (found.best, found.metrics["no_skill"])
    )
    flow, columns = found.best["flow"], ", ".join(found.best["subgroups"])
    left_out = methods.exclusions(found) or f"No {found.at} were set aside."
    if flow["cases_without_units"]:
        left_out += f" {flow['cases_without_units']:,} of the cases gave no {found.at}."
    steps = " \u2192 ".join(dict.fromkeys(component.name for component in found.components))
    items = [
        ("Size of the study", _BOTH, methods.data(found).removesuffix(methods.exclusions(found))),
        ("Data left out", _BOTH, left_out),
        ("Preparation and model", _BOTH, f"{steps}; see the methods and the settings."),
        ("Training and test data", _BOTH, methods.partition(found)),
        ("Choice of model", _BOTH, methods.tuning(found) or "This run tried one pipeline."),
        ("Output and threshold", _TRIPOD, methods.calibration(found)),
        ("Measures", _BOTH, methods.measures(found)),
        ("Uncertainty", _BOTH, methods.uncertainty(found)),
        ("Performance", _BOTH, f"{metric_title(primary)} {result}; no skill {chance}."),
        (
            "Calibration and usefulness",
            _TRIPOD,
            "See the calibration and decision curves." if found.calibration else "Not assessed.",
        ),
        (
            "Subgroups and fairness",
            _TRIPOD,
            f"Results are given by {columns}." if columns else "No column defined subgroups.",
        ),
        (
            "External testing",
            _BOTH,
            "A separate test set was used; say how it differs in place, time or equipment."
            if protocol["split"] == "external"
            else "None: all results are internal to this study.",
        ),
        ("Failures", _CLAIM, "See the confusion matrix and the gallery."),
        ("Software", _BOTH, ", ".join(f"{n} {version}" for n, version in found.versions.items())),
    ]
    heads = ["Topic", "Asked by", "This run"]
    records = [dict(zip(("topic", "asked_by", "answer"), item, strict=True)) for item in items]
    caption = (
        "Topics of CLAIM (Mongan et al., 2020) and TRIPOD+AI (Collins et al., 2024), paraphrased. "
        "Use them to fill in the official checklists, which they do not replace."
    )
    rows = [Row(item) for item in items]
    return Table("checklist", "What this run answers", caption, heads, rows, 3, records)
