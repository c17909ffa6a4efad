"""A scikit-learn classifier, given as a Python object, as a component."""

import inspect
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from medfeat.classifiers.decisions import class_decisions
from medfeat.classifiers.examples import balanced_weights, training_rows
from medfeat.data.parameters import parameter
from medfeat.data.training import Rows, State, Training
from medfeat.errors import InputError

_MOST_ITEMS = 12


@dataclass(frozen=True)
class Fits:
    """Fitted estimators, which can be neither cached nor saved."""

    stays_in_memory = True

    models: list[Any]
    classes: int


@dataclass(frozen=True, eq=False)
class Estimator:
    """The mean of a classifier's fits to class-balanced sets of the training patients."""

    citation = "Pedregosa et al. (2011)"

    estimator: str = parameter("", "The classifier in words, with the settings that were changed.")

    @classmethod
    def of(cls, model: Any) -> Self:
        from sklearn.base import clone, is_classifier

        if isinstance(model, type):
            raise InputError(f"classifier: write {model.__name__}(), with the brackets.")
        if not (hasattr(model, "__sklearn_tags__") and is_classifier(model)):
            raise InputError(
                f"{type(model).__name__} is not a scikit-learn classifier. Give one, or a "
                "scikit-learn Pipeline that ends in one, as the 'classifier'."
            )
        made = cls(in_words(model))
        # Not a field, since fields are written to pipeline.json.
        vars(made)["model"] = clone(model)
        return made

    @property
    def model(self) -> Any:
        return vars(self)["model"]

    @property
    def probabilities(self) -> bool:
        return hasattr(self.model, "predict_proba") or not hasattr(self.model, "decision_function")

    def modules(self) -> set[str]:
        """The top-level packages whose code the classifier holds."""
        homes = (getattr(part, "__module__", None) or "builtins" for part in _parts(self.model))
        return {home.partition(".")[0] for home in homes}

    def fit(self, training: Training) -> State:
        from sklearn import config_context

        rows = training_rows(training)
        weights = _weight_keyword(self.model)
        models = []
        for chosen in balanced_sets(rows, training.seed, equal_rows=weights is None):
            model, labels = self._fresh(training.seed), rows.labels[chosen]
            options = {}
            if weights and np.ptp(np.bincount(labels)):
                options[weights] = balanced_weights(labels)
            if hasattr(getattr(model, "cv", None), "set_split_request"):  # such as GroupKFold
                options["groups"] = rows.patients[chosen]
            # Workers do not inherit the caller's configuration, so nobody uses it.
            with config_context(enable_metadata_routing=False, transform_output="default"):
                model.fit(rows.x[chosen], labels, **options)
            models.append(model)
        return {"fits": Fits(models, training.classes)}

    def score(self, rows: np.ndarray, state: State) -> np.ndarray:
        fits = state["fits"]
        scores = [self._scores(model, rows.copy(), fits.classes) for model in fits.models]
        # Rounding errors follow the class sizes, and would rank the folds of a constant model.
        return np.array(scores, np.float64).mean(axis=0).round(12)

    def _scores(self, model: Any, rows: np.ndarray, classes: int) -> np.ndarray:
        if hasattr(self.model, "predict_proba"):
            return model.predict_proba(rows)
        if self.probabilities:
            return np.eye(classes)[np.asarray(model.predict(rows), np.intp)]
        return class_decisions(model.decision_function(rows).reshape(len(rows), -1))

    def _fresh(self, seed: int) -> Any:
        from sklearn.base import clone

        model = clone(self.model)
        for part in _parts(model):
            if getattr(part, "random_state", 0) is None:
                part.random_state = seed
            if getattr(part, "decision_function_shape", None) == "ovo":
                part.decision_function_shape = "ovr"  # the same fit, with a column for each class
        return model


def balanced_sets(rows: Rows, seed: int, equal_rows: bool) -> Iterator[np.ndarray]:
    """Sets of rows with as many patients of each class, which together hold every patient.

    A model that can memorise patients leans to the class with more of them, however the rows are
    weighted, and in cross-validation that tends to be the class that is not being tested. With
    `equal_rows`, for a model that takes no weights, the classes also get as many rows.
    """
    random = np.random.default_rng(seed)
    inside = [np.flatnonzero(rows.labels == label) for label in np.unique(rows.labels)]
    people = [random.permutation(np.unique(rows.patients[own])) for own in inside]
    inside = [random.permutation(own) for own in inside]

    def turn(sets: list[np.ndarray], number: int) -> list[np.ndarray]:
        least = min(map(len, sets))
        return [np.roll(items, -number * least)[:least] for items in sets]

    def turns(sets: list[np.ndarray]) -> int:
        return -(-max(map(len, sets)) // min(map(len, sets)))

    for number in range(max(turns(people), turns(inside) if equal_rows else 1)):
        present = zip(inside, turn(people, number), strict=True)
        chosen = [own[np.isin(rows.patients[own], some)] for own, some in present]
        yield np.sort(np.concatenate(turn(chosen, number) if equal_rows else chosen))


def _weight_keyword(model: Any) -> str | None:
    """How `fit` takes weights. One that wraps others may not pass them on, so it gets none."""
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        keyword = _weight_keyword(last)
        return keyword and f"{name}__{keyword}"
    wraps = sum(hasattr(part, "fit") for part in _parts(model)) > 1
    # Weights on top of its own would turn the imbalance round.
    balances = getattr(model, "class_weight", None) in ("balanced", "balanced_subsample")
    takes = has_fit_parameter(model, "sample_weight")
    return "sample_weight" if takes and not wraps and not balances else None


def _parts(value: Any) -> Iterator[Any]:
    """The value, and every setting within it."""
    yield value
    if hasattr(value, "get_params") and not isinstance(value, type):
        value = value.get_params(deep=False)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _parts(item)


def in_words(value: Any) -> str:
    """Like `repr`, but without what a report must not show: paths, addresses and data."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        return repr(value) if re.fullmatch(r"[\w -]{0,40}", value) else "..."
    if value is None or isinstance(value, int | float):
        return repr(value)
    if isinstance(value, dict | list | tuple) and len(value) > _MOST_ITEMS:
        return "..."
    if isinstance(value, dict):
        return "{" + ", ".join(f"{in_words(k)}: {in_words(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(in_words, value))}]"
    if hasattr(value, "__name__"):
        return str(value.__name__)
    kind = type(value).__name__
    if not (hasattr(value, "get_params") or hasattr(value, "get_n_splits")):
        return kind
    if kind == "Pipeline":
        return f"Pipeline({', '.join(in_words(step) for _, step in value.steps)})"
    declared = inspect.signature(type(value)).parameters
    held = value.get_params(deep=False) if hasattr(value, "get_params") else vars(value)
    changed = (
        f"{name}={in_words(item)}"
        for name, item in held.items()
        if name not in declared or in_words(item) != in_words(declared[name].default)
    )
    return f"{kind}({', '.join(changed)})"
