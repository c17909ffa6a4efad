"""`evaluate`: cross-validation, or a test on other patients."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from medfeat.errors import InputError
from medfeat.evaluation.protocol import cross_validation, external_test
from medfeat.evaluation.run import MARKER
from medfeat.evaluation.testing import Tested, run_folds
from medfeat.pipeline.engine import Engine, open_engine
from medfeat.pipeline.given import renew_workers
from medfeat.pipeline.spec import PipelineSource, Settings, load_spec
from medfeat.pipeline.upkeep import CacheChoice, mended
from medfeat.pipeline.workers import Scheduler
from medfeat.report.findings import Findings, gather
from medfeat.report.notebook import ShownRun
from medfeat.report.page import write_report
from medfeat.study.loading import load_study, load_with_test
from medfeat.writers.atomic import guard_output, staged_files


def evaluate(
    pipeline: PipelineSource,
    data: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    settings: Settings = (),
    labels: Sequence[Any] | None = None,
    patients: Sequence[Any] | None = None,
    masks: Sequence[Any] | None = None,
    candidates: Any = None,
    lesions: Any = None,
    test: Any = None,
    test_labels: Sequence[Any] | None = None,
    test_patients: Sequence[Any] | None = None,
    test_candidates: Any = None,
    test_lesions: Any = None,
    split: str | None = None,
    folds: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: Scheduler = None,
    cache: CacheChoice = True,
    overwrite: bool = False,
    progress: bool = False,
) -> ShownRun:
    """Cross-validate by patient or, given a `test` manifest, train on `data` and test on that.

    `data` is a manifest (a file or a pandas frame), or a list of arrays, paths, videos or volumes
    with their `labels` and `patients`. With an `output`, the run and its report go there.
    The pipeline's "classifier" may be any scikit-learn classifier.
    """
    spec = load_spec(pipeline, settings, split=split, folds=folds, seed=seed).pinned()
    at = spec.all_steps()[0].at
    refuse_taken = guard_output(output, overwrite, marker=MARKER)
    renew_workers(spec.given())
    beside = {"labels": labels, "patients": patients, "masks": masks}
    if test is None:
        if test_candidates is not None or test_lesions is not None:
            raise InputError("--test-candidates and --test-lesions go with --test. Add it.")
        study = load_study(data, candidates=candidates, lesions=lesions, **beside)
        protocol = cross_validation(study, at, spec.evaluation)
    else:
        others = load_study(test, labels=test_labels, patients=test_patients)
        points = (candidates, lesions), (test_candidates, test_lesions)
        study, trained = load_with_test(load_study(data, **beside), others, *points)
        protocol = external_test(study, trained, at, spec.evaluation)
    with open_engine(
        study,
        spec.all_steps(),
        protocol.teaching,
        jobs=jobs,
        scheduler=scheduler,
        cache=cache,
        show_progress=progress,
        previews=True,
    ) as engine:
        tested = run_folds(engine, protocol, spec)
        run = ShownRun(**vars(tested.run))
        if output is not None:
            findings = mended(lambda: _findings(tested, engine))
            with staged_files(Path(output), marker=MARKER) as folder:
                run.write(folder)
                write_report(findings, folder)
                refuse_taken()
            run.folder = Path(output)
    return run


def _findings(tested: Tested, engine: Engine) -> Findings:
    """The gallery may sample a case again, and scores can outlive their sampler in the cache."""
    for sampler in {o.classifier.sampler for some in tested.outcomes.values() for o in some}:
        engine.state(sampler)
    return gather(tested, engine)
