"""Changes to JSON values that keep them JSON."""

import copy

from tests.benchmarks.fuzz.harness import pick

ODD = (
    *(None, True, False, 0, -1, 1, 2, 7, 0.5, -0.0, 1e-320, 1e308, 2**31, 2**63, -(2**63), 10**400),
    *(float("nan"), float("inf"), "", " ", "none", "auto", "\0", "\ud800", "\u00b2", "x" * 5000),
    *([], [[]], [None], [0], [0, 0], [1e308, -1e308], ["a", "a"], {}, {"": {}}, {"name": []}),
)


def edit(document, rng, others=()):
    """Change one place in it: to an odd value, to another of its parts, or to one of `others`."""
    found = list(places(document))
    if not found:
        return
    holder, key = pick(found, rng)
    value, (source, place) = holder[key], pick(found, rng)
    match pick(["odd", "odd", "near", "near", "other", "drop", "move", "repeat", "wrap"], rng):
        case "near" if type(value) in (int, float) and abs(value) < 1e100:
            holder[key] = pick(
                [value + 1, value - 1, value * 2, value // 2, -value, value * 99], rng
            )
        case "other" | "near" if others:
            holder[key] = copy.deepcopy(pick(others, rng))
        case "drop":
            del holder[key]
        case "move":
            holder[place if isinstance(holder, dict) and isinstance(place, str) else key] = (
                copy.deepcopy(source[place])
            )
        case "repeat" if isinstance(holder, list):
            holder[key:key] = [copy.deepcopy(value) for _ in range(pick([1, 2, 40], rng))]
        case "wrap":
            holder[key] = pick([[value], {str(key): value}], rng)
        case _:
            holder[key] = copy.deepcopy(pick(ODD, rng))


def places(value):
    """Each container below it, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])
