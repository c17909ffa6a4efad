"""A finished evaluation, and its folder."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas

from medfeat.errors import InputError
from medfeat.evaluation.predictions import Tables

RUN_FORMAT = 1
MARKER = "metrics.json"


@dataclass(eq=False)
class Run:
    tables: Tables
    metrics: dict[str, Any]
    """As in metrics.json."""
    pipeline: dict[str, Any]
    """As in pipeline.json."""
    folder: Path | None = None

    @property
    def predictions(self) -> pandas.DataFrame:
        return self.tables.predictions

    @property
    def results(self) -> pandas.DataFrame:
        """The value of each metric, with a row for each pipeline and one for no skill."""
        rows = [*self.metrics["results"], self.metrics["no_skill"]]
        values = [{name: m["value"] for name, m in row["metrics"].items()} for row in rows]
        return pandas.DataFrame(
            values, pandas.Index([r["pipeline"] for r in rows], name="pipeline")
        )

    def write(self, folder: Path) -> None:
        self.tables.write(folder)
        for name, content in (("pipeline.json", self.pipeline), (MARKER, self.metrics)):
            text = json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False)
            (folder / name).write_text(text + "\n", encoding="utf-8")

    @classmethod
    def read(cls, folder: str | os.PathLike[str]) -> Self:
        folder = Path(folder)
        if not (folder / MARKER).is_file():
            raise InputError(f"{folder} has no {MARKER}. Name a folder that 'evaluate' wrote.")
        try:
            metrics = json.loads((folder / MARKER).read_bytes())
            newer = metrics["format"] > RUN_FORMAT
            if not newer:
                tables = Tables.read(folder, metrics["unit"], metrics["classes"])
                pipeline = json.loads((folder / "pipeline.json").read_bytes())
                tables.check([row["pipeline"] for row in metrics["results"]])
                return cls(tables, metrics, pipeline, folder)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"The run in {folder} is incomplete or was edited ({error}). Restore its files, or "
                "repeat it from its pipeline.json."
            ) from error
        raise InputError(f"{folder} was written by a newer medfeat. Upgrade to read it.")
