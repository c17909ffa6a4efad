"""Names for patients and cases that say nothing of their identifiers, nor of their order."""

import numpy as np
import pandas

# No vowels, so no words or months; and nothing that looks like a number or a study's own "P012".
_LETTERS, _DIGITS = "BCDFGHJKLMNQRSTVWXZ", "23456789"


def draw_pseudonyms(cases: pandas.DataFrame) -> pandas.DataFrame:
    """The key: `pseudonym` (K7RM-2), `patient_pseudonym` (K7RM), `case` and `patient`.

    It is drawn from the system's entropy, since the run's seed is published.
    """
    random = np.random.default_rng()
    key = cases.iloc[random.permutation(len(cases))]
    numbers, people = pandas.factorize(key["patient"].where(key["patient"] != "", key["sequence"]))
    alphabets = [_LETTERS, _DIGITS, _LETTERS, _LETTERS]
    while np.prod(sizes := [len(letters) for letters in alphabets]) < 2 * len(people):
        alphabets.append(_LETTERS)
    drawn = np.unravel_index(random.choice(np.prod(sizes), len(people), replace=False), sizes)
    parts = (np.array([*a], object)[places] for a, places in zip(alphabets, drawn, strict=True))
    key = key.assign(patient_pseudonym=np.sum(list(parts), axis=0)[numbers])
    order = key.groupby("patient_pseudonym").cumcount() + 1
    key = key.assign(pseudonym=key["patient_pseudonym"] + "-" + order.astype(str))
    return key[["pseudonym", "patient_pseudonym", "case", "patient"]].sort_values("pseudonym")
