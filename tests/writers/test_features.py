import numpy as np
import pandas
import pytest

from medfeat.writers import features
from medfeat.writers.features import Identities, write_features


@pytest.mark.parametrize("suffix", features.SUFFIXES)
def test_rows_keep_their_identities_across_batches(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(features, "_ROWS_A_BATCH", 40)
    of_bags, windows = (
        {"case": ["a", "größer", "b"], "label": [""] * 3, "unit": [7, 0, 2]},
        [300, 1, 600],
    )
    values = np.random.default_rng(0).random((901, 2), np.float32)
    path = tmp_path / f"f{suffix}"
    write_features(path, Identities(of_bags, windows), ["x", "y"], np.split(values, [1, 700]))
    if suffix == ".npz":
        with np.load(path) as arrays:
            table = dict(arrays)
        table |= zip(table.pop("names"), table.pop("features").T, strict=True)
    else:
        table = (
            pandas.read_csv(path, na_filter=False)
            if suffix == ".csv"
            else pandas.read_parquet(path)
        )
    assert list(table) == ["case", "label", "unit", "window", "x", "y"]
    for name, column in of_bags.items():
        assert list(table[name]) == np.repeat(column, windows).tolist()
    assert list(table["window"]) == [*range(300), 0, *range(600)]
    np.testing.assert_array_equal(np.float32([table["x"], table["y"]]).T, values)
