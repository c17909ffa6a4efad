"""Small simulated studies, and reading what their reports show."""

import base64
import io
import re

import numpy as np
import pandas
from PIL import Image

PIPELINE = {
    "name": "plain",
    "sampler": {"name": "patches", "size": 24},
    "descriptors": [{"name": "glcm"}],
    "encoder": "mean-std",
    "classifier": "logistic",
}
AWKWARD = ["<script>alert(1)</script>", "=1+1", "$x^2$ & {{ 7*7 }}", "腺癌 ошибка"]


def video(kind, random, frames=6, side=64, round_field=True):
    """Stripes whose period tells the kind. Outside a round field, white strokes are a name."""
    rows, columns = np.indices((side, side))
    pixels = (
        110 + 40 * np.sin(columns * (0.5 + 0.6 * kind)) + random.normal(0, 12, (frames, side, side))
    )
    if round_field:
        pixels *= np.hypot(rows - side / 2 + 0.5, columns - side / 2 + 0.5) < 0.45 * side
        pixels[:, 1:5, 2:9:2] = 255
    return pixels.clip(0, 255).astype(np.uint8)


def arrays(classes=("healthy", "cancer"), each=6, signal=True, seed=0, **look):
    """Keyword arguments for `evaluate`."""
    random = np.random.default_rng(seed)
    kinds = [n for n in range(len(classes)) for _ in range(each)]
    return {
        "data": [video(kind * signal, random, **look) for kind in kinds],
        "labels": [classes[kind] for kind in kinds],
        "patients": [f"Secret{n:03}" for n in range(len(kinds))],
    }


def manifest(folder, study, **columns):
    """The study as TIFF stacks, with names that must not reach a report."""
    folder.mkdir(exist_ok=True)
    names = [f"{folder.name}_Secret_take{n}.tif" for n in range(len(study["data"]))]
    for name, frames in zip(names, study["data"], strict=True):
        first, *others = map(Image.fromarray, frames)
        first.save(folder / name, save_all=True, append_images=others)
    table = {"path": names, "label": study["labels"], "patient": study["patients"]} | columns
    pandas.DataFrame(table).to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"


def page(run, name="report.html"):
    return (run.folder / name).read_text(encoding="utf-8")


def verdict(run):
    return re.search('class="verdict">(.*?)</p>', page(run))[1]


def pictures(html):
    found = re.findall(r'src="data:image/png;base64,([^"]+)"', html)
    return [np.array(Image.open(io.BytesIO(base64.b64decode(text)))) for text in found]


def table(run, name):
    return pandas.read_csv(run.folder / "tables" / f"{name}.csv", keep_default_na=False)


def shared_text(run):
    files = [
        run.folder / "report.html",
        *run.folder.glob("figures/*"),
        *run.folder.glob("tables/*"),
    ]
    return re.sub(r"base64,[^\"]+", "", "\n".join(f.read_text(encoding="utf-8") for f in files))
