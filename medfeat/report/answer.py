"""The answer in plain words."""

from statistics import NormalDist
from typing import NamedTuple

from medfeat.evaluation import wording
from medfeat.evaluation.wording import figure
from medfeat.pipeline.flow import counted
from medfeat.report.diagrams import cases_of
from medfeat.report.findings import Findings


class Answer(NamedTuple):
    verdict: str
    sentences: list[str]
    cautions: list[str]


def answer(found: Findings) -> Answer:
    told = _detected(found) if found.at == "candidates" else _classified(found)
    cautions = wording.cautions(found.metrics)
    if any(result["metrics"][found.primary]["low"] is None for result in found.ranked):
        cautions.insert(0, wording.WITHHELD)
    return Answer(_verdict(found), [_tested(found), *told, *_compared(found)], cautions)


def _verdict(found: Findings) -> str:
    own = found.best["metrics"][found.primary]
    chance = found.metrics["no_skill"]["metrics"][found.primary]["value"]
    several = len(found.ranked) > 1
    who = f"The best of {len(found.ranked):,} pipelines" if several else "The model"
    task = "finds lesions" if found.at == "candidates" else "tells the classes apart"
    both_sides = found.metrics["protocol"]["patients_on_both_sides"]
    if found.at != "candidates" and "auc" not in found.best["metrics"]:
        return f"The test has only one class, so it cannot show whether {who.lower()} {task}."
    if own["low"] is None:
        return f"There are too few patients to say whether {who.lower()} {task}."
    if own["low"] <= chance:
        return f"This study gives no evidence that {who.lower()} {task} better than chance."
    if both_sides is not False:
        seen = (
            "patients it was trained on" if both_sides else "patients it may have been trained on"
        )
        return f"{who} beats chance, but on {seen}: this does not show how it does on new ones."
    if own["value"] - chance <= (own["value"] - own["low"]) * _widening(len(found.ranked)):
        return f"{who} scored above chance, but the best of several can do that by luck."
    reserve = ", though picking the best flatters it" if several else ""
    if found.metrics["confounders"]:
        reserve = f", but so does the column '{found.metrics['confounders'][0]['column']}' alone"
    return f"{who} {task} better than chance in patients it has not seen{reserve}."


def _widening(pipelines: int) -> float:
    """By how much an interval must grow to hold for all the pipelines at once (Bonferroni)."""
    return NormalDist().inv_cdf(0.025 / pipelines) / NormalDist().inv_cdf(0.025)


def _tested(found: Findings) -> str:
    flow, protocol = found.best["flow"], found.metrics["protocol"]
    data = f"{counted(flow['used'], found.at)} from "
    data += cases_of(found, flow["cases"], flow["patients"])
    how = wording.protocol_sentence(protocol).removeprefix("Tested ")
    how = how if protocol["split"] == "external" else f"in {how[0].lower()}{how[1:]}"
    return f"'{found.best['pipeline']}' was tested on {data}, {how}"


def _classified(found: Findings) -> list[str]:
    metrics = found.best["metrics"]
    chance = found.metrics["no_skill"]["metrics"]["average_recall"]
    told = [
        f"Averaged over the classes, it got {_with_interval(found, 'average_recall')} of the "
        f"{found.at} right, where guessing gets {figure('average_recall', chance)}."
    ]
    recalls = {c: metrics[name] for c in found.classes if (name := f"recall_{c}") in metrics}
    if len(found.classes) == 2 == len(recalls):
        negative, positive = (
            f"{figure('', r)} of the '{c}' {found.at}" for c, r in recalls.items()
        )
        told.append(f"It found {positive} and cleared {negative}.")
    elif len(recalls) > 1:
        worst = min(recalls, key=lambda name: recalls[name]["value"])
        if recalls[worst]["value"] < 1:
            told.append(f"It did worst on '{worst}', with {figure('', recalls[worst])} right.")
    own, area = metrics["average_recall"]["low"], metrics.get("auc", {}).get("low")
    if own is not None and own <= chance["value"] and (area or 0) > 0.5:
        told.append(
            f"Its scores do rank the {found.at} better than chance, with an AUC of "
            f"{figure('auc', metrics['auc'])}."
        )
    if absent := [name for name in found.classes if name not in recalls]:
        told.append(f"No tested case is of the class {' or '.join(map(repr, absent))}.")
    return told


def _detected(found: Findings) -> list[str]:
    metrics, chance = found.best["metrics"], found.metrics["no_skill"]["metrics"]
    name = "sensitivity_at_3fp"
    told = [
        f"At three false alarms a scan it found {_with_interval(found, name)} of the "
        f"{counted(found.lesions, 'lesions')}, where marking candidates at random finds "
        f"{figure(name, chance[name])}."
    ]
    reached = metrics["lesions_reached"]["value"]
    if reached < 1:
        told.append(
            f"Candidates reached {reached * 100:.1f} % of the lesions; no more can be found."
        )
    if found.metrics["protocol"]["candidates"] == "given":
        told.append("The candidates were given, so this tests their scoring, and not the search.")
    return told


def _compared(found: Findings) -> list[str]:
    best = found.best["pipeline"]
    values = [pair["p"] for pair in found.metrics["comparisons"] if pair["first"] == best]
    if not values or None in values:
        return []
    beaten = sum(p < 0.05 for p in values)
    if not beaten:
        return [
            f"It is not clearly better than {'any' if len(values) > 1 else 'the'} other pipeline."
        ]
    if beaten == len(values):
        return [f"It is clearly better than {'every' if beaten > 1 else 'the'} other pipeline."]
    return [f"It is clearly better than {beaten} of the {len(values)} other pipelines."]


def _with_interval(found: Findings, name: str) -> str:
    return figure(name, found.best["metrics"][name]).replace("(", "(95 % interval ")
