"""The definitions, restated slowly. Nothing here imports the library."""

import cmath
import math

import mpmath
import numpy as np
from scipy import sparse


def log10_tail(n, k, p):
    """Sum the terms on the short side of k with 40 digits."""
    with mpmath.workdps(40):
        p = mpmath.mpf(p)
        upward = k > n * p
        j = k if upward else k - 1
        term, total = mpmath.binomial(n, j) * p**j * (1 - p) ** (n - j), 0
        while term > total * 1e-30:
            total += term
            if upward:
                term, j = term * (n - j) / (j + 1) * p / (1 - p), j + 1
            else:
                term, j = term * j / (n - j + 1) * (1 - p) / p, j - 1
        return float(mpmath.log10(total) if upward else mpmath.log1p(-total) / mpmath.log(10))


def scaled(image, scale, sigma_scale=0.6):
    if scale == 1:
        return image.astype(float)
    sigma = sigma_scale / min(scale, 1)
    reach = math.ceil(sigma * math.sqrt(6 * math.log(10)))

    def matrix(size):
        rows = np.zeros((math.ceil(size * scale), size))
        for i, row in enumerate(rows):
            nearest = math.floor(i / scale + 0.5)
            for j in range(nearest - reach, nearest + reach + 1):
                source = min(j % (2 * size), (-1 - j) % (2 * size))
                row[source] += math.exp(-0.5 * ((j - i / scale) / sigma) ** 2)
        return rows / rows.sum(axis=1, keepdims=True)

    return matrix(image.shape[0]) @ image @ matrix(image.shape[1]).T


def gradient(u):
    """gx and gy on 2 x 2 blocks; 0 on the last row and column."""
    gx = (u[:-1, 1:] + u[1:, 1:] - u[:-1, :-1] - u[1:, :-1]) / 2
    gy = (u[1:, :-1] + u[1:, 1:] - u[:-1, :-1] - u[:-1, 1:]) / 2
    return np.pad(gx, (0, 1)), np.pad(gy, (0, 1))


def gap(a, b):
    """The distance between angles."""
    return abs((np.asarray(a, float) - b + np.pi) % (2 * np.pi) - np.pi)


def direction(endpoints):
    return math.atan2(endpoints[3] - endpoints[1], endpoints[2] - endpoints[0])


def inside(shape, endpoints, width, scale=1.0, offset=0.5):
    """The values of a field that stand in a rectangle given in image coordinates."""
    y, x = np.indices(shape)
    start, end = complex(*endpoints[:2]), complex(*endpoints[2:])
    z = ((x + offset + 1j * (y + offset)) / scale - start) * cmath.exp(-1j * direction(endpoints))
    half = abs(end - start) / 2
    return (abs(z.real - half) <= half + 1e-9) & (abs(z.imag) <= width / 2 + 1e-9)


def owners(shape, segments, scale=1.0):
    result = np.full(shape, -1)
    for i in np.argsort(segments.log10_nfa, kind="stable")[::-1]:
        result[inside(shape, segments.endpoints[i], segments.width[i], scale)] = i
    return result


def least_squares_image(gx, gy, periodic):
    """Fit each difference of neighbours to the mean of the blocks that hold both."""
    height, width = gx.shape
    index = np.arange(gx.size).reshape(gx.shape)
    ends, targets = [], []
    for ids, g in (index, gx), (index.T, gy.T):
        rows, columns = ids.shape
        for y, x in np.ndindex(rows, columns if periodic else columns - 1):
            blocks = [(y - 1) % rows, y] if periodic else np.clip([y - 1, y], 0, max(rows - 2, 0))
            ends.append((ids[y, x], ids[y, (x + 1) % columns]))
            targets.append(g[blocks, x].mean())
    if not ends:
        return np.zeros(gx.shape)
    identity = sparse.identity(gx.size, format="csr")
    first, second = np.transpose(ends)
    differences = (identity[second] - identity[first]).toarray()
    return np.linalg.lstsq(differences, np.array(targets))[0].reshape(height, width)


def coverage(found, reference):
    """Precision and recall from all pairs of points."""

    def points(segments):
        rows = []
        for x1, y1, x2, y2 in segments:
            count = max(round(math.hypot(x2 - x1, y2 - y1)), 1)
            turn = 4 * cmath.exp(2j * math.atan2(y2 - y1, x2 - x1))
            for t in (np.arange(count) + 0.5) / count:
                rows.append((x1 + t * (x2 - x1), y1 + t * (y2 - y1), turn.real, turn.imag))
        return np.array(rows)

    near = np.linalg.norm(points(found)[:, None] - points(reference), axis=2) < 2
    return near.any(axis=1).mean(), near.any(axis=0).mean()
