"""Our own splitting of DICOM elements, against pydicom's."""

import re
import subprocess
import sys
from pathlib import Path

import pydicom
import pytest
from pydicom.datadict import tag_for_keyword

import medfeat
from medfeat.readers.dicom.dictionary import TAGS
from medfeat.readers.dicom.files import File
from medfeat.readers.dicom.header import read_header
from tests.readers import dicom_files as make


def test_the_dictionary_is_right_and_holds_what_the_readers_name():
    sources = (Path(medfeat.__file__).parent / "readers").rglob("*.py")
    words = {word for path in sources for word in re.findall(r'"(\w+)"', path.read_text())}
    assert {word: tag_for_keyword(word) for word in words if tag_for_keyword(word)} == TAGS


def assert_same(tags, dataset):
    for keyword, tag in TAGS.items():
        raw = dataset.get_item(tag, keep_deferred=True)
        if raw is None:
            assert tag not in tags.values
        elif keyword.endswith("Sequence"):
            for ours, theirs in zip(tags.items(keyword), dataset[tag].value, strict=True):
                assert_same(ours, theirs)
        elif raw.is_raw:
            assert tags.raw(keyword) == (raw.value or b"")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("folder", ["syntaxes", "liver-seg", "rtstruct-other-frame", "abdomen-ffs"])
def test_real_headers_are_split_as_pydicom_splits_them(shared, folder):
    files = sorted((shared / "dicom" / folder).rglob("*.dcm"))
    assert files
    for path in files:
        header = read_header(File(str(path)), in_full=True)
        assert_same(header.tags, pydicom.dcmread(path, stop_before_pixels=True, force=True))


def test_a_writer_may_lapse_into_implicit_vr(tmp_path):
    content = make.encoded(make.ct(SliceThickness=7)[0])
    assert b"DS\4\0007.0" in content
    (tmp_path / "a").write_bytes(content.replace(b"DS\4\0007.0", b"\4\0\0\0007.0"))
    assert medfeat.read(tmp_path / "a").spacing[0] == 7


def test_a_plain_series_is_read_without_importing_pydicom(tmp_path):
    code = "import sys, medfeat; medfeat.read(sys.argv[1]); assert 'pydicom' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, make.save_all(tmp_path, make.ct())], check=True)
