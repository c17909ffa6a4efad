"""A third-party plugin, as source text, whose components write down what they are given."""

SOURCE = '''
import json, os
from dataclasses import dataclass
import numpy as np
import medfeat

FACTOR = 1


def record(event, **facts):
    with open(os.environ["SPY_LOG"], "a") as log:
        log.write(json.dumps({"event": event, **facts}) + "\\n")


def shades(bags):
    return sorted({int(bag.planes[0, 0, 0, 0]) for bag in bags})


@dataclass(frozen=True)
class Shade:
    """The value of each window's first pixel."""

    plus: int = medfeat.parameter(0, "Added to it.")
    crash_on: int = -1
    raise_on: int = -1

    def describe(self, bag):
        shade = shades([bag])[0]
        record("describe", shade=shade)
        if shade == self.crash_on:
            os._exit(139)
        if shade == self.raise_on:
            raise ZeroDivisionError("on purpose")
        return bag.tiles()[:, 0, 0, :1] * float(FACTOR) + self.plus


@dataclass(frozen=True)
class Learner:
    def fit(self, training):
        seen = shades(bag for case in training.cases for bag in case.inputs())
        record("fit filter", shades=seen)
        return {"seen": np.array(seen)}

    def apply(self, bag, state):
        return bag


@dataclass(frozen=True)
class Pool:
    def fit(self, training):
        record("fit encoder", shades=np.unique(training.rows().x).tolist())
        return {}

    def encode(self, block, state):
        return block.mean(axis=1)


@dataclass(frozen=True)
class Memory:
    """Scores 1 for a shade that it was trained on."""

    tag: int = 0

    def fit(self, training):
        seen = np.unique(training.rows().x)
        record("fit classifier", shades=seen.tolist())
        return {"seen": seen}

    def score(self, rows, state):
        known = np.isin(rows[:, 0], state["seen"]) * 1.0
        return np.column_stack([-known, known])


@medfeat.hookimpl
def medfeat_filters():
    return {"learner": "spy:Learner"}


@medfeat.hookimpl
def medfeat_descriptors():
    return {"shade": "spy:Shade", "unloadable": "no_such_module:Thing"}


@medfeat.hookimpl
def medfeat_encoders():
    return {"pool": "spy:Pool"}


@medfeat.hookimpl
def medfeat_classifiers():
    return {"memory": "spy:Memory"}
'''


def install(folder, name, source):
    """Lay out a distribution as pip would; it is installed for whoever has `folder` on the path."""
    info = folder / f"{name}-1.0.dist-info"
    info.mkdir(parents=True, exist_ok=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[medfeat]\n{name} = {name}\n")
    (folder / f"{name}.py").write_text(source)
