"""What became of a study's frames or candidates: how many were used, and why others were not."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from medfeat.pipeline.units import Units
from medfeat.study.cases import Case

Flow = dict[str, Any]


def count_flow(at: str, sampled: Iterable[tuple[Case, Units]]) -> Flow:
    """Counts alone, fit to share: no identifier and no path."""
    patients, cases, empty = set(), 0, 0
    by_class: dict[str, dict[str, Any]] = {}
    notes: Counter[str] = Counter()

    def of_class(label: str) -> dict[str, Any]:
        return by_class.setdefault(
            label, {"patients": set(), "cases": 0, "used": 0, "set_aside": Counter()}
        )

    for case, units in sampled:
        patients.add(case.patient)
        cases += 1
        empty += not len(units)
        notes.update(set(units.notes))
        used = Counter(units.labels) or ({case.label: 0} if at == "frames" else {})
        for label, count in used.items():
            row = of_class(label)
            row["patients"].add(case.patient)
            row["cases"] += 1
            row["used"] += count
        if units.set_aside:
            of_class(case.label)["set_aside"].update(units.set_aside)
    for row in by_class.values():
        row |= {"patients": len(row["patients"] - {""}), "set_aside": dict(row["set_aside"])}
    return {
        "unit": at,
        "patients": len(patients - {""}),
        "cases": cases,
        "cases_without_units": empty,
        "used": sum(row["used"] for row in by_class.values()),
        "set_aside": dict(sum((Counter(row["set_aside"]) for row in by_class.values()), Counter())),
        "classes": dict(sorted(by_class.items())),
        "notes": dict(sorted(notes.items(), key=lambda note: (-note[1], note[0]))),
    }


def counted(number: int, noun: str) -> str:
    """'1 frame', '1,200 frames'."""
    return f"{number:,} {noun.removesuffix('s') if number == 1 else noun}"


def of_patients(number: int) -> str:
    """' of 12 patients', or nothing where none is known."""
    return f" of {counted(number, 'patients')}" if number else ""


def flow_sentences(flow: Flow) -> list[str]:
    unit = flow["unit"]
    people = of_patients(flow["patients"])
    lines = [f"Used {counted(flow['used'], unit)} from {counted(flow['cases'], 'cases')}{people}."]
    for label, row in flow["classes"].items():
        if row["set_aside"]:
            reasons = ", ".join(
                f"{count:,} {why}" for why, count in sorted(row["set_aside"].items())
            )
            lines.append(f"Set aside{f' in {label}' if label else ''}: {reasons}.")
    if flow["cases_without_units"]:
        lines.append(f"{counted(flow['cases_without_units'], 'cases')} gave no {unit}.")
    return lines + [
        f"In {counted(count, 'cases')}: {note}" for note, count in flow["notes"].items()
    ]
