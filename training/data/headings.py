"""Turning upright shapes about Z until they all face one way."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

BINS = (8, 4, 72)  # height, radius, angle
ROUNDS = 6
MAX_REFERENCES = 200
NEIGHBOURS = 8
SYMMETRIC = 0.93
TIE = 0.004  # in likeness, which is a cosine


def turned(points: np.ndarray, angle: float) -> np.ndarray:
    return points @ Rotation.from_rotvec([0, 0, angle]).as_matrix().T


def aligning_angles(shapes: np.ndarray) -> np.ndarray:
    """For each of (shapes, points, 3) clouds, the angle to turn it by. Most keep the heading that they have."""
    steps = BINS[2]
    spectra = np.array([_spectrum(shape.astype(float)) for shape in shapes])
    allowed = _squared_up(spectra)
    shifts = allowed.argmax(axis=1)
    references = np.arange(len(shapes))[:: len(shapes) // MAX_REFERENCES + 1]
    for round_ in range(ROUNDS):
        known = spectra[references] * _phases(shifts[references])
        for index, spectrum in enumerate(spectra):
            to_each = np.fft.irfft(np.einsum("rcf,cf->rf", known, spectrum.conj()), steps)[references != index]
            if round_ >= ROUNDS - 2:  # agree with everyone first, then with those most alike
                to_each = np.sort(to_each, axis=0)[-NEIGHBOURS:]
            likeness = to_each.mean(axis=0) * allowed[index]
            if likeness.max() > likeness[shifts[index]] + TIE:
                shifts[index] = likeness.argmax()
            known[references == index] = spectrum * _phases(shifts[index])
    votes = np.bincount(shifts)
    usual = int(votes.argmax())
    if votes[usual] < len(shapes) / 3:  # they came at random, so make their mean its own mirror image in X
        mirrored = np.fft.irfft(np.square((spectra * _phases(shifts)).mean(axis=0)).sum(axis=0), steps)
        usual = 0 if mirrored[steps // 2 - 1] > mirrored[-1] else steps // 4
    return (shifts - usual) * 2 * np.pi / steps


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


def _squared_up(spectra: np.ndarray) -> np.ndarray:
    """For each shape, a mask of the shifts that put its mirror plane along X or Y. Without one, all will do.

    Likeness alone would turn a table until its legs met those of a table with other proportions.
    """
    steps = BINS[2]
    # A pattern convolved with itself peaks at twice its mirror's angle. Bins are centred half a step on.
    mirrored = np.fft.irfft(np.square(spectra).sum(axis=1), steps)
    doubled = -2 * np.arange(steps) - 1
    symmetry = np.maximum(mirrored[:, doubled % steps], mirrored[:, (doubled + steps // 2) % steps])
    best = symmetry.max(axis=1, keepdims=True)
    peaks = (symmetry >= np.roll(symmetry, 1, axis=1)) & (symmetry >= np.roll(symmetry, -1, axis=1))
    good = (symmetry > best - TIE) & (peaks | (np.arange(steps) % (steps // 4) == 0))
    # Modellers line shapes up with the axes, more exactly than this estimate can.
    as_given = good[:, :1] & (np.arange(steps) % (steps // 4) == 0)
    return np.where(good[:, :1] & (good[:, 0].mean() > 0.75), as_given, good) | (best < SYMMETRIC)
