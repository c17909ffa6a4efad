"""Errors that users meet, and help with wording them."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A fault in the user's files or settings. The message gives the cause and the remedy."""


class NotAScan(InputError):
    """A sound series that is no CT volume, such as bolus tracking. Exports are full of them."""


class ComponentError(RuntimeError):
    """A component broke its contract or raised something other than an InputError."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence naming the choice nearest to a mistyped word, or else all the choices."""
    by_folded = {choice.casefold(): choice for choice in choices}
    swapped = [choice for choice in by_folded if sorted(choice) == sorted(word.casefold())]
    nearest = swapped or difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.6)
    if nearest:
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"Choose from: {', '.join(by_folded.values())}." if by_folded else "There are none."


def raise_problems(problems: list[str], shown: int = 10) -> None:
    """Raise one InputError for all the problems found, so that users fix them in one go."""
    if len(problems) == 1:
        raise InputError(problems[0])
    if problems:
        lines = [f"{len(problems)} problems:", *(f"- {text}" for text in problems[:shown])]
        if len(problems) > shown:
            lines.append(f"- and {len(problems) - shown} more; 'medfeat check' lists them all.")
        raise InputError("\n".join(lines))
