"""Turning upright shapes about Z until they all face one way."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

BINS = (8, 4, 72)  # height, radius, angle
ROUNDS = 6
MAX_REFERENCES = 200
NEIGHBOURS = 8
TIE = 0.004  # in likeness, which is a cosine


def turned(points: np.ndarray, angle: float) -> np.ndarray:
    return points @ Rotation.from_rotvec([0, 0, angle]).as_matrix().T


def aligning_angles(shapes: np.ndarray) -> np.ndarray:
    """For each of (shapes, points, 3) clouds, the angle to turn it by. Most keep the heading that they have."""
    steps = BINS[2]
    spectra = np.array([_spectrum(shape.astype(float)) for shape in shapes])
    shifts = np.zeros(len(shapes), dtype=int)
    likeness = np.zeros((len(shapes), steps))
    references = np.arange(len(shapes))[:: len(shapes) // MAX_REFERENCES + 1]
    for round_ in range(ROUNDS):
        known = spectra[references] * _phases(shifts[references])
        for index, spectrum in enumerate(spectra):
            to_each = np.fft.irfft(np.einsum("rcf,cf->rf", known, spectrum.conj()), steps)[references != index]
            if round_ >= ROUNDS - 2:  # agree with everyone first, then with those most alike
                to_each = np.sort(to_each, axis=0)[-NEIGHBOURS:]
            likeness[index] = to_each.mean(axis=0)
            if likeness[index].max() > likeness[index, shifts[index]] + TIE / 10:
                shifts[index] = likeness[index].argmax()
            known[references == index] = spectrum * _phases(shifts[index])
    nearly_best = likeness > likeness.max(axis=1, keepdims=True) - TIE
    # Modellers line shapes up with the axes, more exactly than this estimate can.
    usual = int(np.argmax((likeness - likeness.max(axis=1, keepdims=True)).clip(-4 * TIE).mean(axis=0)))
    quarters = nearly_best[:, (usual + np.arange(4) * steps // 4) % steps]
    if quarters.any(axis=1).mean() > 0.75:
        shifts = np.where(quarters.any(axis=1), quarters.argmax(axis=1) * steps // 4, shifts - usual)
        return shifts * 2 * np.pi / steps
    return (shifts - _mirror_shift((spectra * _phases(shifts)).mean(axis=0))) * 2 * np.pi / steps


def _spectrum(points: np.ndarray) -> np.ndarray:
    """Occupancy of a cylindrical grid, Fourier-transformed round the axis, so that turning shifts phases."""
    radius = np.hypot(points[:, 0], points[:, 1])
    cylindrical = [points[:, 2], radius, np.arctan2(points[:, 1], points[:, 0])]
    ranges = [(points[:, 2].min(), points[:, 2].max() + 1e-6), (0, radius.max() + 1e-6), (-np.pi, np.pi)]
    counts = np.histogramdd(cylindrical, BINS, ranges)[0]
    occupancy = np.sqrt(gaussian_filter(counts, (0.5, 0.5, 1), mode=("nearest", "nearest", "wrap")))
    return np.fft.rfft(occupancy / np.linalg.norm(occupancy)).reshape(BINS[0] * BINS[1], -1).astype(np.complex64)


def _phases(shifts: np.ndarray) -> np.ndarray:
    frequencies = np.arange(BINS[2] // 2 + 1)
    return np.asarray(np.exp(-2j * np.pi * np.multiply.outer(shifts, frequencies) / BINS[2])[..., None, :], "c8")


def _mirror_shift(spectrum: np.ndarray) -> float:
    """How far a shape is turned from being its own mirror image in X."""
    # A pattern convolved with itself peaks at twice its mirror's angle. Bin 0 lies along -X.
    mirror = np.fft.irfft(np.square(spectrum).sum(axis=0), BINS[2]).argmax() / 2
    return float(mirror + 0.5 - BINS[2] / 4)
