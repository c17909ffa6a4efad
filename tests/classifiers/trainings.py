import numpy as np

from medfeat.data.training import Training, TrainingCase


def training_of(features, labels=None, patients=None, **settings):
    """Rows or a block of bags, as a case for each patient; by default three cases of one."""
    block = np.asarray(features, np.float32)
    block = block[:, None] if block.ndim == 2 else block
    labels = np.zeros(len(block), int) if labels is None else np.asarray(labels)
    if patients is None:
        owned = [(0, rows) for rows in np.array_split(np.arange(len(block)), 3)]
    else:
        owned = [(patient, np.flatnonzero(patients == patient)) for patient in np.unique(patients)]
    cases = []
    for patient, rows in owned:
        part = block[rows]
        part.flags.writeable = False
        cases.append(TrainingCase(lambda part=part: iter([part]), labels[rows], patient))
    return Training(cases, **{"classes": max(2, labels.max() + 1)} | settings)
