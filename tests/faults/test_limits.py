"""Tables, pipelines and models past a limit are refused by the real command, with little memory."""

import json
import subprocess
import sys
import zipfile

import openpyxl
import pytest
from PIL import Image

resource = pytest.importorskip("resource")


def zeros(path):
    with path.open("wb") as file:
        file.truncate(2**32)


def stray_cell(path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["CQ1048576"] = "path"
    book.save(path)


def expanding(path):
    """Only its directory says so, which is all that may be read of it."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", "{}")
        archive.getinfo("model.json").file_size = 2**31 + 1


SHARED_CHOICES = {"descriptors": [{"compare": ["lbp", "ldp"]}] * 5000, "compare": [{}] * 50_000}
PAST_A_LIMIT = {
    "bytes.csv": (zeros, "limit of 256 MB"),
    "rows.csv": (lambda path: path.write_text("path\n" + "a\n" * 2_000_000), "2,000,000 rows"),
    "stray.xlsx": (stray_cell, "a cell far from the rest"),
    "expanding.xlsx": (expanding, "limit of 1 GiB"),
    "shared.json": (lambda path: path.write_text(json.dumps(SHARED_CHOICES)), "1000 alternatives"),
    "expanding.model": (expanding, "expands to over"),
}


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def capped(folder, *words):
    command = [sys.executable, "-m", "medfeat", *words, "-o", "out.csv"]
    return subprocess.run(
        command, cwd=folder, preexec_fn=cap, capture_output=True, text=True, check=False
    )


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused(name, tmp_path):
    write, message = PAST_A_LIMIT[name]
    write(path := tmp_path / name)
    words = {".json": ["extract", name, "."], ".model": ["predict", name, "."]}
    words = words.get(path.suffix, ["extract", "jaremenko2015", name])
    done = capped(tmp_path, *words)
    assert done.returncode == 2, done.stderr
    assert name in done.stderr and message in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
@pytest.mark.parametrize("words", [["check"], ["extract", "frames"]])
def test_a_case_that_is_refused_memory_is_named_and_costs_no_other(words, tmp_path):
    Image.new("RGB", (12000, 10000), "grey").save(tmp_path / "huge.jpg")
    Image.effect_noise((120, 120), 30).save(tmp_path / "small.png")
    (tmp_path / "m.csv").write_text("path\nsmall.png\nhuge.jpg")
    for left in (2, 1 if "extract" in words else 2):
        done = capped(tmp_path, *words, "m.csv", "--jobs", "1")
        assert done.returncode == 2, done.stderr
        assert "m.csv, row 3: Reading it crashed the decoder or ran out of memory" in done.stderr
        assert f"{left} to do" in done.stderr
