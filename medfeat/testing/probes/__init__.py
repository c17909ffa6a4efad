"""For each kind of component: what it is given, and what it must give back."""

from medfeat.pipeline.steps import Step
from medfeat.testing.probes.bags import Bags
from medfeat.testing.probes.base import Probe
from medfeat.testing.probes.blocks import Blocks
from medfeat.testing.probes.images import Images


def probes(step: Step) -> list[Probe]:
    """Those of its kind. It may refuse all but one with an InputError."""
    if step.kind == "sampler":
        at = getattr(step.component, "at", "frames")
        if at == "frames":
            return [Images("grey"), Images("colour")]
        generates = [Images("scans", has_points=False)] if at == "candidates" else []
        return [Images("scans"), *generates]
    if step.kind in ("filter", "descriptor"):
        return [Bags("grey"), Bags("colour"), Bags("scans")]
    return [Blocks("grey"), Blocks("grey", classes=3), Blocks("scans"), Blocks("scans", tile=True)]
