"""The rules that every step of a pipeline keeps, each with what to do about a breach."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from medfeat.data.training import State
from medfeat.errors import ComponentError, InputError
from medfeat.pipeline.state import join_state, split_state
from medfeat.pipeline.steps import Step
from medfeat.registry.blame import explained, plugin_faults
from medfeat.testing.probes.base import Probe
from medfeat.testing.probes.images import Images
from medfeat.testing.samples import PATIENTS
from medfeat.testing.values import same, snapshot

SHAPES = "shapes and names"
DETERMINISM = "determinism"
UNCHANGED = "unchanged input"
FLAT = "flat images"
TINY = "tiny images"
INDEPENDENCE = "independence"
MODEL_FILE = "the model file"

_TOLERANCE = 1e-3
_REMEMBERS = (
    "Keep nothing between calls, on self or in a global: return what is learned from 'fit'."
)
_COPY = "Work on a copy: 'x = x - 1' makes one, and 'x -= 1' does not."


class Broken(Exception):
    def __init__(self, rule: str, advice: str) -> None:
        self.rule, self.advice = rule, advice


def hold(condition: Any, rule: str, advice: str) -> None:
    if not condition:
        raise Broken(rule, advice)


@contextmanager
def rule(name: str, advice: str = "", may_refuse: bool = True) -> Iterator[None]:
    """An exception within breaks the rule. With `may_refuse`, an InputError passes through."""
    try:
        with plugin_faults():
            yield
    except Broken:
        raise
    except (Exception, SystemExit) as error:
        if may_refuse and isinstance(error, InputError):
            raise
        cause = str(error) if isinstance(error, ComponentError | InputError) else explained(error)
        raise Broken(name, f"{cause.rstrip('.')}. {advice}".strip()) from error


@dataclass(frozen=True)
class Subject:
    step: Step
    probe: Probe
    state: State
    unused: Any
    """The component before any call."""

    @property
    def learns(self) -> bool:
        return self.step.learns(self.probe.has_points)

    def __call__(self, given: Any) -> Any:
        return self.probe.call(self.step, self.state, given)

    def inputs(self) -> list[Any]:
        return self.probe.inputs(self.step)

    def lessons(self) -> list[list[Any]]:
        return [self.probe.case_inputs(self.step, number) for number in range(PATIENTS)]

    def fitted(self, lessons: list[list[Any]], **settings: Any) -> "Subject":
        before = snapshot(lessons)
        with self.step.blamed():
            state = self.step.component.fit(self.probe.training(self.step, lessons, **settings))
        hold(same(before, lessons), UNCHANGED, f"'fit' changed its training data. {_COPY}")
        hold(isinstance(state, dict), MODEL_FILE, "Return what it learned from 'fit', as a dict.")
        with rule(MODEL_FILE, "Store a fitted object's arrays, not the object."):
            return replace(self, state=join_state(*split_state(state)))

    def renewed(self) -> "Subject":
        """With a component that has never been called, as in another worker."""
        return replace(self, step=Step(self.step.entry, deepcopy(self.unused)))


def first_use(step: Step, probe: Probe) -> Subject:
    """Raises an InputError if the component is not meant for this probe's input."""
    if step.adapts:
        with rule(SHAPES), step.blamed():
            measures = [step.component.measure(p.image, p.lesions) for p in probe.patients]
            step = Step(step.entry, step.component.adapt(measures, []))
    with rule(SHAPES, "Workers get a copy of it: open files and make locks within its methods."):
        subject = Subject(step, probe, {}, step.component).renewed()
    stored = "Its state comes back as it is stored: tuples as lists, NumPy scalars as Python's."
    with rule(SHAPES, f"That was with {probe.about}."):
        subject = subject.fitted(subject.lessons()) if subject.learns else subject
        widths = set()
        for given in subject.inputs():
            before, learned = snapshot(given), snapshot(subject.state)
            with rule(SHAPES, f"That was with {probe.about}. {stored if subject.learns else ''}"):
                result = subject(given)
            hold(same(before, given), UNCHANGED, f"It changed its input, which is shared. {_COPY}")
            hold(same(learned, subject.state), UNCHANGED, f"It changed its state. {_COPY}")
            probe.check_meaning(step, given, result)
            widths.add(getattr(result, "shape", ())[-1:])
    hold(len(widths) == 1, SHAPES, "The number of features follows the content. Make it fixed.")
    return subject


def check_all(subject: Subject) -> None:
    for name, check in (
        (DETERMINISM, _check_determinism),
        (INDEPENDENCE, _check_earlier_calls),
        (INDEPENDENCE, _check_batches),
    ):
        with rule(name, may_refuse=False):
            check(subject)
    _check_flat(subject)
    _check_tiny(subject)


def _check_determinism(subject: Subject) -> None:
    first, second = (snapshot(subject(subject.inputs()[0])) for _ in range(2))
    hold(
        same(first, second),
        DETERMINISM,
        "The same input gave two results. Draw random numbers from np.random.default_rng(seed), "
        "made within the call from a parameter, and keep nothing between calls.",
    )
    if subject.learns:
        hold(
            same(subject.state, subject.renewed().fitted(subject.lessons(), threads=2).state),
            DETERMINISM,
            "Two fits on the same data learned different things. Seed every random choice from "
            "training.seed, and let nothing depend on training.threads.",
        )


def _check_earlier_calls(subject: Subject) -> None:
    first, second = subject.inputs()
    expected = [snapshot(subject(given)) for given in (second, first)][::-1]
    with rule(INDEPENDENCE, f"That was with the state of another instance. {_REMEMBERS}", False):
        alone = [snapshot(subject.renewed()(given)) for given in (first, second)]
    hold(same(alone, expected), INDEPENDENCE, f"Its result depends on earlier calls. {_REMEMBERS}")
    kept = subject(first)
    subject(second)
    hold(
        same(kept, expected[0]),
        INDEPENDENCE,
        "A later call changed an earlier result. Return a new array each time.",
    )
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(subject, [first, second] * 2))
    hold(
        same(together, expected * 2),
        INDEPENDENCE,
        "Calls from two threads disturb each other. Share no buffer or random generator.",
    )
    if subject.learns:
        with suppress(InputError):
            subject.fitted(subject.lessons()[:1:-1], seed=1)
        hold(
            same(subject(first), expected[0]),
            INDEPENDENCE,
            f"A later fit changed the results of an earlier one. {_REMEMBERS}",
        )


def _check_batches(subject: Subject) -> None:
    if getattr(subject.step.component, "joins_windows", False):
        return
    others = {"sampler": "points", "encoder": "bags", "classifier": "rows"}
    each = others.get(subject.step.kind, "windows")
    for alone, among in subject.probe.parts(subject.step, subject.state, subject.inputs()[0]):
        hold(
            same(among, alone, _TOLERANCE),
            INDEPENDENCE,
            f"The result for one of the {each} depends on the others that come with it. Treat each "
            "alone; learn any mean or scale in 'fit'.",
        )


def _check_flat(subject: Subject) -> None:
    probe = subject.probe
    advice = (
        "That was with all values equal. Guard each division and logarithm, as in x / (s + 1e-9)."
    )
    with rule(FLAT, advice, may_refuse=False):
        for level in (0.0, 0.5, 1.0):
            subject(probe.flat(subject.inputs()[0], level))
    if subject.learns and not isinstance(probe, Images):
        lessons = [[probe.flat(given, 0.5) for given in case] for case in subject.lessons()]
        with suppress(InputError), rule(FLAT, f"It had been fitted on flat data. {advice}"):
            subject.fitted(lessons)(subject.inputs()[0])


def _check_tiny(subject: Subject) -> None:
    for rows, columns in ((1, 1), (2, 3), (4, 4), (9, 7)):
        advice = (
            f"That was with an input of {rows} by {columns}. Handle it, or raise "
            "medfeat.InputError with the least size that works."
        )
        with suppress(InputError), rule(TINY, advice):
            subject(subject.probe.tiny(subject.inputs()[0], rows, columns))
