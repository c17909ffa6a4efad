"""A model as a notebook shows it."""

from medfeat.models.description import NOTICE
from medfeat.models.model import Model


class ShownModel(Model):
    """A `Model` that a notebook displays as what it was trained on and its steps."""

    def _repr_html_(self) -> str:
        # Not at the top: opening a model to predict must not wait for the report's libraries.
        from medfeat.pipeline.flow import counted
        from medfeat.report.components import describe
        from medfeat.report.curves import class_names
        from medfeat.report.rendering import render
        from medfeat.report.tables import Row, Table

        fitted = self.fits[0]
        counts = zip(class_names(self.at, self.classes), fitted.counts, strict=True)
        trained = (
            f"Trained on {counted(self.cases, 'cases')} of {counted(self.patients, 'patients')}, "
            f"with these {self.at}: {', '.join(f'{count:,} {name}' for name, count in counts)}."
        )
        rows = [Row([c.kind, c.name, c.settings_text]) for c in map(describe, fitted.steps)]
        return str(
            render(
                "notebook.html",
                heading=f"Model '{self.name}'.",
                sentences=[trained, *self.notes, NOTICE],
                cautions=self.cautions,
                tables=[Table("steps", "Steps", "", ["Kind", "Name", "Settings"], rows, 3)],
                figures=[],
            )
        )
