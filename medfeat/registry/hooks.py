"""The six hooks. Each returns {name: "module:Class"}, so that listing imports nothing heavy."""

import pluggy

hookspec = pluggy.HookspecMarker("medfeat")
hookimpl = pluggy.HookimplMarker("medfeat")

Declarations = dict[str, str]


@hookspec
def medfeat_readers() -> Declarations | None:
    """Classes with `claims(source)` and `read(source)`."""


@hookspec
def medfeat_samplers() -> Declarations | None:
    """Classes with `sample(image, sampling)`, which yields bags."""


@hookspec
def medfeat_filters() -> Declarations | None:
    """Classes with `apply(bag)`, which returns a bag."""


@hookspec
def medfeat_descriptors() -> Declarations | None:
    """Classes with `describe(bag)`, which returns (windows, features)."""


@hookspec
def medfeat_encoders() -> Declarations | None:
    """Classes with `encode(block)`: (bags, windows, features) to (bags, values)."""


@hookspec
def medfeat_classifiers() -> Declarations | None:
    """Classes with `fit(training)` and `score(rows, state)`, which returns (rows, classes)."""
