"""The manifest and the tables of candidates and lesions, as text and as workbooks."""

import copy
import csv
import io
import re
import zipfile

import openpyxl

from medfeat import InputError
from medfeat.errors import raise_problems
from medfeat.study.loading import load_study
from tests.benchmarks.fuzz.harness import fuzz, mutated, pick

TABLES = {
    "data": """case,path,patient,label,sequence,frames,mask,segment,series,fill_gaps,site
        01,v/a.mp4,007,healthy,s,0-9,,,,,north
        02,v/a.mp4,007,cancer,s,10-end,v/b.mp4,,,no,north
        03,v/c.mp4,12,cancer,,,v/a.mp4|v/b.mp4,x|y,3,yes,south""",
    "candidates": """case,x,y,z,label,lesion
        01,1.5,-2,300.25,1,1
        01,0,0,0,0,
        03,7,8,9,true,b""",
    "lesions": """case,lesion,x,y,z,short_axis_mm,label
        01,1,1.5,-2,300,12,cancer
        03,b,7,8,9,,""",
}
CELLS = (
    *("", " ", "-", "NA", "nan", "inf", "1e999", "-1", "1_0", "1,300", "1.300", "1,2,3", "1.2.3"),
    *("\u00b2", "\u0663", "9" * 5000, "0" * 50_000, " " * 50_000 + "x", '"' + " " * 50_000 + "x"),
    *("\0", "\n", "\r", '"', "'", "'=1", ";", "|", "\t", "\ufeff", "\U0001f600", "()", "_", "0-0"),
    *(".", "..", "~", "~nobody-here/x", "v", "V\\A.MP4", "v/a.mp4/x", "x/" * 2000, "x" * 300),
    *("loop", "loop/x", "v/a.mp4|", "9-3", "path", "case", "x", "Label", "lable", "mask file"),
)
ATTRIBUTES = (
    *(b"", b"-1", b"0", b"4294967295", b"9" * 30, b"A0", b"XFD1", b"A99999", b"XFD1048576"),
    *(b"ZZZZZZZ9", b"B9:A1", b"A1:XFD1048576", b"Z1:Z3", b"A70:A90", b"s", b"d", b"b", b"e", b"n"),
)


def edit(grid, rng):
    row, other = pick(grid, rng), pick(grid, rng)
    place = int(rng.integers(len(row) + 1))
    match pick(["cell"] * 5 + ["copy", "insert", "drop", "row", "rows", "column"], rng):
        case "cell":
            row[place : place + 1] = [pick(CELLS, rng)]
        case "copy":
            row[place : place + 1] = other[place : place + 1]
        case "insert":
            row[place:place] = [pick(CELLS, rng)[:9]] * pick([1, 2, 5000], rng)
        case "drop":
            del row[place:]
        case "row":
            grid.insert(int(rng.integers(len(grid))), list(other))
        case "rows":
            grid += [list(other) for _ in range(60)]
        case "column":
            for cells in grid:
                del cells[place : place + 1]


def as_text(grid, rng):
    text = io.StringIO()
    if rng.random() < 0.8:
        csv.writer(text, delimiter=pick(",;\t|", rng)).writerows(grid)
    else:
        text.write("\n".join(map(",".join, grid)))
    content = text.getvalue().encode(pick(["utf-8"] * 20 + ["utf-8-sig", "utf-16"], rng))
    return mutated(content, rng) if rng.random() < 0.3 else content


def workbook_parts(grid):
    book = openpyxl.Workbook()
    for row in grid:
        book.active.append([float(c) if re.fullmatch(r"-?[1-9][\d.]*", c) else c for c in row])
    book.active.merge_cells("C2:C3" if "patient" in grid[0] else "A9:A10")
    book.create_sheet("Notes").append(["Notes", True])
    book.save(file := io.BytesIO())
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist() if "theme" not in name}


def as_workbook(parts, rng):
    parts = dict(parts)
    name = pick([*parts, *["xl/worksheets/sheet1.xml"] * 20], rng)
    values = list(
        re.finditer(rb'(?:(?<= r=")|(?<= [ts]=")|(?<=ref=")|(?<=<v>))[^"<]*', parts[name])
    )
    if values and rng.random() < 0.7:
        merges = [value for value in values if b":" in value[0]]
        start, end = pick(merges if merges and rng.random() < 0.3 else values, rng).span()
        parts[name] = parts[name][:start] + pick(ATTRIBUTES, rng) + parts[name][end:]
    elif rng.random() < 0.7:
        parts[name] = mutated(parts[name], rng)
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return mutated(file.getvalue(), rng) if rng.random() < 0.15 else file.getvalue()


def test_tables(tmp_path):
    (tmp_path / "v").mkdir()
    (tmp_path / "loop").symlink_to("loop")
    for name in "abc":
        (tmp_path / "v" / f"{name}.mp4").write_text(name)
    grids = {kind: [line.split(",") for line in text.split()] for kind, text in TABLES.items()}
    books = {kind: workbook_parts(grid) for kind, grid in grids.items()}
    sound = {kind: tmp_path / f"{kind}.csv" for kind in TABLES}
    for kind, path in sound.items():
        path.write_text("\n".join(TABLES[kind].split()))

    def attempt(rng):
        kind = pick(["data", *TABLES], rng)
        if rng.random() < 0.05:
            path, content = tmp_path / "fuzzed.xlsx", as_workbook(books[kind], rng)
        else:
            grid = copy.deepcopy(grids[kind])
            for _ in range(rng.integers(4)):
                edit(grid, rng)
            path, content = tmp_path / "fuzzed.csv", as_text(grid, rng)
        path.write_bytes(content)
        try:
            study = load_study(**{"data": sound["data"], kind: path})
        except InputError as error:
            assert path.name in str(error), error
            raise
        assert all(path.name in problem for problem in study.problems), study.problems
        raise_problems(study.problems)

    fuzz("tables", attempt)
