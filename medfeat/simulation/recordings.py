"""Simulated endomicroscopy recordings, written as real MP4 files. They show no real tissue."""

import csv
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from medfeat.errors import InputError

LABELS = ("healthy", "cancer")
FPS = 12


class Tissue(NamedTuple):
    wavelength: float
    """About two cells, in pixels."""
    disorder: float
    """The spread of cell sizes, relative to their mean."""
    wall: float
    """The width of the bright walls between cells."""
    grain: float
    """The strength of fine detail within the cells."""


HEALTHY, CANCER = Tissue(34, 0.16, 0.45, 0.07), Tissue(42, 0.3, 0.6, 0.12)


def write_recordings(
    folder: str | os.PathLike[str],
    *,
    patients: int = 6,
    sequences: int = 2,
    frames: int = 12,
    size: int = 576,
    seed: int = 0,
    signal: bool = True,
) -> Path:
    """Write `sequences` recordings for each patient, and return the path of their manifest.

    Patients are healthy and have cancer in turn. With `signal` the classes differ in texture,
    and patients vary around their class. Without, each patient has a texture of their own that
    says nothing of the label. Of every 50 frames, the fourth repeats the third and the sixth is
    dark; `frames` counts those too.
    """
    if min(patients, sequences, frames) < 1 or size < 32 or size % 2:
        raise InputError("Ask for at least one patient, sequence and frame, of an even size >= 32.")
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    rows = [("path", "patient", "label", "sequence")]
    for number in range(patients):
        rng = np.random.default_rng([seed, number])
        typical = (HEALTHY, CANCER)[number % 2] if signal else HEALTHY
        tissue = Tissue(*(typical * rng.lognormal(0, 0.08 if signal else 0.35, len(typical))))
        patient = f"P{number + 1:02}"
        for take in range(sequences):
            sequence = f"{patient}_S{take + 1}"
            _write_mp4(folder / f"{sequence}.mp4", _frames(tissue, frames, size, rng), size)
            rows.append((f"{sequence}.mp4", patient, LABELS[number % 2], sequence))
    manifest = folder / "manifest.csv"
    with manifest.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return manifest


def _texture(tissue: Tissue, size: int, rng: np.random.Generator) -> np.ndarray:
    """Dark cells between bright walls, from band-passed noise. It wraps around at its edges."""
    frequency = np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size)).astype(np.float32)

    def noise(wavelength: float, spread: float) -> np.ndarray:
        band = np.exp(-0.5 * ((frequency * float(wavelength) - 1) / float(spread)) ** 2)
        white = rng.standard_normal((size, 2 * band.shape[1]), np.float32).view(np.complex64)
        values = np.fft.irfft2(white * band, (size, size))
        return values / values.std()

    walls = np.exp(-((noise(tissue.wavelength, tissue.disorder) / float(tissue.wall)) ** 2))
    shade = 0.3 + 0.42 * walls + float(tissue.grain) * noise(9, 0.5)
    return (255 * shade.clip(0.08, 0.92)).astype(np.uint8)


def _frames(
    tissue: Tissue, count: int, size: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    slide = np.tile(_texture(tissue, size, rng), (2, 2))
    sensor_noise = rng.integers(0, 6, (size + 64, size + 64), np.uint8)
    offsets = np.arange(size) - (size - 1) / 2
    disc = (np.hypot(offsets[:, None], offsets) <= size / 2 - 1).astype(np.uint8)
    logo = _logo(size)
    place, heading = rng.uniform(0, size, 2), rng.uniform(0, 2 * np.pi)
    for number in range(count):
        if number % 50 != 3:
            heading += rng.normal(0, 0.3)
            place += rng.uniform(6, 14) * np.array([np.sin(heading), np.cos(heading)])
            (y, x), (v, u) = place.astype(int) % size, rng.integers(0, 64, 2)
            frame = sensor_noise[v : v + size, u : u + size].copy()
            if number % 50 != 5:
                frame += slide[y : y + size, x : x + size]
            frame = frame * disc | logo
        yield frame


def _logo(size: int) -> np.ndarray:
    """The letters SIM and a scale bar, in the corners beside the disc."""
    letters = ("### # ## ##", "#   # # # #", "### # # # #", "  # # #   #", "### # #   #")
    marks = np.array([[mark == "#" for mark in line] for line in letters])
    dot = size // 128
    logo = np.zeros((size, size), np.uint8)
    logo[dot : 6 * dot, dot : 12 * dot] = 255 * marks.repeat(dot, 0).repeat(dot, 1)
    logo[size - 3 * dot : size - 2 * dot, size - 14 * dot : size - 2 * dot] = 255
    return logo


def _write_mp4(path: Path, frames: Iterable[np.ndarray], size: int) -> None:
    limited_range = np.rint(16 + np.arange(256) * 219 / 255).astype(np.uint8)
    planes = np.full((size * 3 // 2, size), 128, np.uint8)
    with path.open("wb") as file, av.open(file, "w", "mp4") as container:
        stream = container.add_stream("libx264", FPS, {"preset": "ultrafast", "qp": "26"})
        stream.codec_context.width = stream.codec_context.height = size
        stream.codec_context.thread_count = 1
        for frame in frames:
            limited_range.take(frame, out=planes[:size], mode="clip")
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        container.mux(stream.encode())
