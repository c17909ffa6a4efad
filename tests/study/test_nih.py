import shutil

import nibabel
import numpy as np
import pandas as pd
import pytest

from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.simulation.dicom import write_segmentation, write_series
from medfeat.study import nih, nih_download

CASES = [f"MED_LYMPH_{n:03}" for n in range(1, 91)] + [f"ABD_LYMPH_{n:03}" for n in range(1, 87)]
STUDY = "09-14-2014-ABDLYMPH001-abdominallymphnodes-30274"
SEG = "300.000000-Lymph node segmentations-27473/1-1.dcm"
FEW = ["ABD_LYMPH_001", "MED_LYMPH_001", "MED_LYMPH_010"]
ONES = Volume(np.ones((4, 4, 2), np.uint8), np.eye(4))


def download(shared, folder, names, *, newer=False):
    """The real companion files, with tiny simulated scans in the place of the real ones."""
    for part in (nih_download.ANNOTATIONS, nih_download.CANDIDATES):
        shutil.copytree(
            shared / "nih-companion" / part, folder / part, copy_function=shutil.copyfile
        )
    for path in folder.rglob("*/"):
        path.chmod(0o755)
    for name in names:
        scans = folder / ("manifest-1680277513580" if newer else "") / "CT Lymph Nodes"
        series = scans / name / STUDY / "lymphnodes-26828"
        images = write_series(series, Volume(ONES.array.astype(np.int16), np.eye(4)), name)
        for number, file in enumerate(sorted(series.iterdir())):
            file.rename(series / (f"1-{2 - number:03}.dcm" if newer else f"{343 - number:06}.dcm"))
        if newer:
            write_segmentation(series.parent / SEG, ONES, images)
        else:
            (folder / nih_download.MASKS / name).mkdir(parents=True)
            mask = nibabel.Nifti1Image(ONES.array, np.diag([-1, -1, 1, 1]))
            mask.to_filename(folder / nih_download.MASKS / name / f"{name}_mask.nii.gz")
    return folder


@pytest.fixture(scope="module")
def whole(shared, tmp_path_factory):
    root = tmp_path_factory.mktemp("nih")
    return nih.write_tables(download(shared, root / "nih", CASES), root / "tables" / "manifest.csv")


@pytest.fixture
def few(shared, tmp_path):
    return download(shared, tmp_path / "nih", FEW, newer=True)


def table(written, name):
    return pd.read_csv(written.files[0].with_name(f"{name}.csv"))


@pytest.mark.parametrize(
    ("region", "scans", "nodes", "positives", "negatives", "reached"),
    [("mediastinum", 90, 388, 573, 3208, 286), ("abdomen", 86, 595, 1005, 3484, 595)],
)
def test_the_collections_counts(whole, region, scans, nodes, positives, negatives, reached):
    candidates, lesions = table(whole, f"{region}-candidates"), table(whole, f"{region}-lesions")
    assert table(whole, region).region.tolist() == [region] * scans
    assert len(lesions) == nodes
    assert candidates.label.value_counts().to_dict() == {1: positives, 0: negatives}
    assert (candidates.lesion.notna() == candidates.label).all()
    assert len(candidates.dropna().drop_duplicates(["case", "lesion"])) == reached
    assert any(f"{nodes} nodes, of which {reached} have" in remark for remark in whole.remarks)


def test_each_positive_is_near_the_node_that_it_names(whole):
    pairs = (
        table(whole, "candidates").dropna().merge(table(whole, "lesions"), on=["case", "lesion"])
    )
    distances = np.sqrt(sum((pairs[f"{axis}_x"] - pairs[f"{axis}_y"]) ** 2 for axis in "xyz"))
    assert len(pairs) == 1578
    assert distances[pairs.case.str.startswith("MED")].max() <= 15.01
    abdominal = pairs.assign(distance=distances)[pairs.case.str.startswith("ABD")]
    assert abdominal.groupby(["case", "lesion"]).distance.min().max() < 0.31


def test_positions_are_lps_and_sizes_are_short_axes(whole, shared):
    lesions = table(whole, "lesions").set_index("case")
    expected = np.array([-195.5, -72.5, -732.6]) + np.array([243, 228, 366]) * [
        0.748047,
        0.748047,
        1,
    ]
    assert np.abs(lesions.loc["ABD_LYMPH_001", ["x", "y", "z"]] - expected).max(axis=1).min() < 1e-3
    (sizes,) = (shared / "nih-companion" / nih_download.ANNOTATIONS / "ABD_LYMPH_001").glob(
        "*sizes.txt"
    )
    assert lesions.short_axis_mm["ABD_LYMPH_001"].tolist() == np.loadtxt(sizes)[:, 0].tolist()
    assert np.isnan(lesions.short_axis_mm["MED_LYMPH_010"])


def test_cases_without_candidates_stay_and_are_named(whole):
    manifest = table(whole, "manifest")
    assert sorted(manifest.case) == sorted(CASES)
    assert all((whole.files[0].parent / path).is_file() for path in manifest["mask"])
    (remark,) = (remark for remark in whole.remarks if remark.startswith("No candidates"))
    assert all(f"MED_LYMPH_{n:03}" in remark for n in (4, 21, 37, 43, 73, 84, 90))
    assert len(whole.files) == 9
    assert manifest.dropna(subset="fill_gaps").case.tolist() == ["MED_LYMPH_043"]


def test_the_newer_download_takes_its_masks_from_the_seg_series(few, tmp_path):
    written = nih.write_tables(few, tmp_path / "all.csv")
    manifest = pd.read_csv(tmp_path / "all.csv")
    study = f"nih/manifest-1680277513580/CT Lymph Nodes/ABD_LYMPH_001/{STUDY}"
    assert manifest.path[0] == f"{study}/lymphnodes-26828"
    assert manifest["mask"][0] == f"{study}/{SEG}"
    assert manifest.case.tolist() == FEW
    assert set(table(written, "lesions").case) == set(table(written, "candidates").case) == set(FEW)
    absent = "ABD_LYMPH_002 to 086, MED_LYMPH_002 to 009, MED_LYMPH_011 to 090"
    assert f"Left out, as no CT series was found: {absent}." in written.remarks
    assert any(remark.startswith("Fewer slices") for remark in written.remarks)


def test_only_the_collection_is_recognised(few, shared, tmp_path):
    assert nih_download.recognise(few)
    assert nih_download.recognise(few.parent)
    assert not nih_download.recognise(shared / "lidc-cubes")
    assert not nih_download.recognise(tmp_path / "nothing")


def test_an_edited_table_is_never_overwritten(few, tmp_path):
    first = nih.write_tables(few, tmp_path / "manifest.csv")
    assert nih.write_tables(few, tmp_path / "manifest.csv") == first
    (tmp_path / "manifest.csv").unlink()
    (tmp_path / "abdomen-lesions.csv").write_text("mine")
    with pytest.raises(InputError, match=r"abdomen-lesions\.csv exists with other content"):
        nih.write_tables(few, tmp_path / "manifest.csv")
    assert (tmp_path / "abdomen-lesions.csv").read_text() == "mine"
    assert not (tmp_path / "manifest.csv").exists()


@pytest.mark.parametrize("name", ["abdomen.csv", "candidates.csv", "manifest.xlsx"])
def test_the_manifest_cannot_take_another_tables_name(tmp_path, name):
    with pytest.raises(InputError, match="cannot be the manifest"):
        nih.write_tables(tmp_path, tmp_path / name)


def test_faults_in_the_download_are_explained(few, tmp_path):
    def refused(words):
        with pytest.raises(InputError, match=words):
            nih.write_tables(few, tmp_path / "manifest.csv")

    ids = few / nih_download.CANDIDATES / "MED_LYMPH_001" / "MED_LYMPH_001_posCADe_grtIDs.txt"
    for content, words in [("102", "damaged"), ("a\nb\nc", "damaged"), ("101\n102\n109", "cite")]:
        ids.write_text(content)
        refused(words)
    ids.unlink()
    refused("grtIDs.txt: No such file")
    shutil.rmtree(ids.parent)
    refused("lacks MED_LYMPH_001")
    shutil.rmtree(few / "manifest-1680277513580")
    refused("none of its scans")
    shutil.rmtree(few / nih_download.CANDIDATES)
    refused("lacks the NIH collection's MED_ABD_LYMPH_CANDIDATES")
    assert not list(tmp_path.glob("*.csv"))
