"""A model file is for sharing. Pipelines that would put something private in it are refused."""

from medfeat.errors import InputError
from medfeat.pipeline.paths import without_paths
from medfeat.pipeline.steps import Steps


def refuse_paths(steps: Steps) -> None:
    for step in steps:
        for name, value in step.to_json().items():
            if without_paths(value) != value:
                raise InputError(
                    f"The parameter '{name}' of the {step} is a full path, which would go into the "
                    "model file. Give a name or a relative path."
                )


def refuse_stored_images(steps: Steps) -> None:
    """No step may keep examples that are pictures."""
    pictures = [step for step in steps.descriptors if getattr(step.component, "keeps_image", False)]
    if not pictures:
        return
    encoder, classifier = steps.encoder, steps.classifier
    keepers = [encoder] if encoder and encoder.learns(True) else []
    keepers += [classifier] if getattr(classifier.component, "kernel", None) == "rbf" else []
    if keepers:
        raise InputError(
            f"The {keepers[0]} keeps examples of what the {pictures[0]} gives, which would put "
            "training images into the model file. Use another descriptor, or a linear classifier "
            "without a codebook."
        )
