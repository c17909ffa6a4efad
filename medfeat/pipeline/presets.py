"""The pipelines that come with medfeat."""

import json
from pathlib import Path
from typing import Any

from medfeat.errors import InputError, suggest

_FOLDER = Path(__file__).parents[1] / "presets"


def preset_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.json"))


def preset_text(name: str) -> str:
    if name not in preset_names():
        raise InputError(f"There is no preset '{name}'. {suggest(name, preset_names())}")
    return (_FOLDER / f"{name}.json").read_text(encoding="utf-8")


def preset(name: str) -> dict[str, Any]:
    return json.loads(preset_text(name))
