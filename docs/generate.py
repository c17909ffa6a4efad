"""Rewrite the files that are made from the components' fields: `python docs/generate.py`."""

import json
from pathlib import Path

from medfeat.pipeline.presets import preset, preset_names
from medfeat.pipeline.schema import parameter_rows, pipeline_schema, summary
from medfeat.pipeline.spec import Evaluation
from medfeat.registry.catalogue import KINDS, catalogue

ROOT = Path(__file__).parents[1]


def table(header: list[str], rows: list[list[str]]) -> list[str]:
    lines = [header, ["---"] * len(header), *rows]
    return ["| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines]


def parameters(component: type) -> list[str]:
    rows = [
        [f"`{name}`", f"`{default}`", text] for name, default, text in parameter_rows(component)
    ]
    return ["", *table(["Parameter", "Default", "Meaning"], rows)] if rows else []


def components_page() -> str:
    lines = ["# Presets and components", "", "<!-- Made by docs/generate.py. -->", ""]
    lines += ["`medfeat presets NAME` prints a preset's JSON.", ""]
    rows = [[f"`{name}`", preset(name)["description"]] for name in preset_names()]
    lines += table(["Preset", "What it is"], rows)
    for kind in KINDS:
        lines += ["", f"## {kind.title()}s"]
        for entry in catalogue().of_kind(kind):
            if entry.plugin == "medfeat":
                component = entry.load()
                lines += ["", f"### `{entry.name}`", summary(component), *parameters(component)]
    lines += ["", "## The `evaluation` key", summary(Evaluation), *parameters(Evaluation)]
    return "\n".join(lines) + "\n"


def generated() -> dict[Path, str]:
    schema = json.dumps(pipeline_schema("medfeat"), indent=1) + "\n"
    return {
        ROOT / "schemas" / "pipeline.schema.json": schema,
        ROOT / "docs" / "components.md": components_page(),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
