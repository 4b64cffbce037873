"""Single statements of `shadowarray.numpy` on about a million elements, with nothing to fuse: a search for losses."""

import re
from typing import Any

import numpy as np

import shadowarray as xp
import shadowarray.numpy as snp
from benchmarks.harness import Contender, check, geometric_mean, outputs, race, table

_LOSS = 0.8
_TEXT = """
np.pad(m, 2, 'wrap'); np.pad(image, ((2, 2), (2, 2), (0, 0)), 'reflect'); np.pad(image, ((2, 2), (2, 2), (0, 0)))
np.pad(cube, 1, 'edge'); np.pad(x, 100); np.roll(image, 5, 1); np.roll(image, 1, 2); np.roll(m, 1)
np.roll(points, 1, 0); np.roll(points, 1, 1); np.roll(m, (1, 1), (0, 1))

image[::-1].copy(); image[:, ::-1].copy(); image[..., ::-1].copy(); image.transpose(2, 0, 1).copy()
image[::2, ::2].copy(); image.astype('f'); image.mean(2); image.mean((0, 1)); image.max(2); image.sum(0)
image @ np.array([0.3, 0.5, 0.2]); image[..., 0] + image[..., 1]; np.clip(image, 10, 200); 255 - image; image >> 2
image // 3; image % 7; np.where(image > 100, image, 0); levels[image]; np.bincount(image.ravel())
np.rot90(image).copy(); np.dstack([m, m, m]); np.stack([x, x, x], 1); np.column_stack([x, x]); np.stack([m, m])
np.hstack([m, m]); np.vstack([points, points]); np.concatenate([points, points], 1)
np.concatenate([image, image], 1); np.concatenate([image, image[..., :1]], 2)

np.tile(x, 3); np.tile(points, (2, 1)); np.tile(points, (1, 2)); np.tile(row, (1000, 1)); np.tile(row[:3], 300000)
np.repeat(x, 3); np.repeat(m, 2, 0); np.repeat(m, 2, 1); np.repeat(image, 2, 1); np.repeat(points, 2, 0)
np.repeat(x, n % 3); np.kron(m[:500, :500], np.ones((2, 2))); m.T.copy(); m.T.ravel(); m.T.reshape(-1); m.T + m
points.T.copy(); cube.transpose(2, 1, 0).copy(); cube.swapaxes(0, 1).reshape(100, -1); np.asfortranarray(m)
m.flatten(); m.copy(); x[::2].copy(); x[::-1].copy(); m[:, 5].copy(); np.triu(m); np.tril(m, -1); np.diag(row)
np.eye(1000); np.outer(row, row); np.meshgrid(row, row); np.indices((700, 700)); np.arange(10 ** 6)
np.linspace(0, 1, 10 ** 6); np.ones((1000, 1000)); np.full(10 ** 6, 3); np.zeros(10 ** 6); np.zeros_like(m)

x[order]; x[n]; m[rows]; m[:, rows]; m[rows, rows]; m[np.ix_(rows, rows)]; points[order[:300000] % 300000]
np.take(m, rows, 1); np.take_along_axis(m, picks, 1); x[mask]; m[masks]; points[points[:, 0] > 0]; m[row > 0]
m[:, row > 0]; np.nonzero(mask); np.where(masks); np.argwhere(masks); np.flatnonzero(mask); np.count_nonzero(mask)
np.count_nonzero(masks, 1); mask.sum(); mask.any(); mask.all(); (x > 9).any(); (x > 0).all(); masks.any(0)
masks.all(1); mask & mask; ~mask; mask.astype(int); mask.mean(); mask.argmax(); mask.cumsum(); np.packbits(mask)
np.array_equal(x, x); np.allclose(x, x); np.isnan(x).any(); np.isin(n, n[:10])

x.sum(); x.max(); x.argmax(); x.std(); x.prod(); single.sum(); single.max(); single.argmin(); single.mean()
n.sum(); n.max(); n.argmax(); m.sum(0); m.sum(1); m.max(0); m.max(1); m.argmax(0); m.argmax(1); m.std(0); m.var(1)
points.sum(0); points.sum(1); points.max(0); points.min(1); points.argmax(1); points.argmin(0); cube.sum(1)
cube.sum((0, 2)); cube.max(1); x.cumsum(); single.cumsum(); n.cumsum(); x.cumprod(); m.cumsum(0); m.cumsum(1)
points.cumsum(0); points.cumsum(1); np.maximum.accumulate(x); np.nansum(x); np.nanmax(x); np.nanmean(m, 0)
np.nanstd(x); np.nanargmax(x); np.ptp(x); np.average(x, weights=u); np.diff(x); np.diff(m, axis=0); np.gradient(m)
np.trapezoid(x); np.linalg.norm(x); np.linalg.norm(points, axis=1); np.linalg.norm(m); np.cross(points, points)
x @ x; m @ row; row @ m; points @ row[:3]; points @ m[:3, :3]; points.T @ points
np.einsum('ij,ij->i', points, points); np.trace(m); np.median(x); np.percentile(x, 5); np.histogram(x, 50)
np.digitize(x, np.sort(row[:10])); np.interp(u, np.sort(row), row); np.convolve(x, row[:5]); np.polyval(row[:5], x)
np.unique(n); np.cov(points.T); m.reshape(500, 2, 500, 2).mean((1, 3)); m.reshape(250, 4, 250, 4).max((1, 3))
np.lib.stride_tricks.sliding_window_view(x, 20).mean(1)
np.lib.stride_tricks.sliding_window_view(m, (3, 3)).max((2, 3))

x + x; single * 2; n + 1; n * n; n // 7; n % 7; n // (n + 1); n % (n + 1); n ** 2; n ** 3; 2 ** (n % 20); n / 3
n << 3; x // 0.3; x % 0.3; np.fmod(x, 0.3); x ** 3; u ** 0.45; u ** x; abs(single) ** 0.3; 2 ** x; 10 ** x; np.sqrt(u)
np.cbrt(x); np.exp(x); np.exp(single); np.exp2(x); np.expm1(x); np.log(u); np.log(abs(single)); np.log10(u)
np.log2(u); np.log1p(u); np.sin(x); np.sin(single); np.cos(x * 1000000.0); np.cos(x * 1000000000000.0); np.tan(x)
np.tan(single); np.arcsin(u); np.arccos(u); np.arctan(x); np.arctan(single); np.arctan2(x, u)
np.arctan2(single, single + 1); np.sinh(x); np.cosh(x); np.tanh(x); np.tanh(single); np.arcsinh(x)
np.arccosh(u + 1); np.arctanh(u); np.hypot(x, u); np.logaddexp(x, u); np.round(x, 2); np.floor(x); np.sign(x)
np.abs(x); x.astype(int); x.astype('f'); x.astype('e'); np.maximum(x, 0); np.clip(x, 0, 1); np.where(mask, x, u)
np.select([mask, ~mask], [x, u]); np.nan_to_num(x); np.sinc(x); np.deg2rad(x); np.gcd(n, 12); np.heaviside(x, 0)
np.modf(x); np.divmod(n, 7); z * z; z / z; z + z; abs(z); np.angle(z); np.exp(z); np.log(z); np.sqrt(z); z ** 2
z ** 3; z ** 0.3; z.conj(); z.real + z.imag; z.sum(); np.sin(z); z.cumsum(); x + 1j * u; points * row[:3]
points - points.mean(0); points / points[:, :1]; m - row; m - row[:, None]

out[:] = x; out[:] = 0; out += x; out *= 2; out[mask] = 0; out[mask] = x[mask]; out[mask] += 1; out[order] = x
out[n] += 1; out[::2] = 1; out[::2] = x[1::2]; out[1:] = out[:-1]; out[:] = out[::-1]; m_out[:, 0] = row
m_out[1:-1, 1:-1] = m[2:, 2:]; m_out[rows] = m; m_out[:, rows] = m; m_out[masks] = 1; m_out[:] = row
m_out[:] = m.T; m_out += m_out.T; points_out[:, 0] = points[:, 1]; points_out[:, :2] += 1; points_out[:] = row[:3]
image_out[..., 0] = 0; image_out[100:500, 100:500] = (255, 0, 0); image_out[image[..., 0] > 100] = 0
image_out[image[..., 0] > 100] = (1, 2, 3); image_out[:] = image; image_out += 1; np.add.at(out, n, 1)
np.add(x, u, out=out); np.copyto(out, x, where=mask); np.putmask(out, mask, x); out.fill(1)
np.fill_diagonal(m_out, 0)
"""
STATEMENTS = re.split(r"; |\n+", _TEXT.strip())


def _inputs() -> dict[str, np.ndarray]:
    rng, size, square = np.random.default_rng(0), 10**6, (1000, 1000)
    normal = {"x": size, "m": square, "row": 1000, "points": (300_000, 3), "cube": (100, 100, 100)}
    arrays: dict[str, np.ndarray] = {name: rng.standard_normal(shape) for name, shape in normal.items()}
    return arrays | {
        "u": rng.random(size),
        "single": rng.standard_normal(size, np.float32),
        "z": rng.standard_normal(size // 2) + 1j * rng.random(size // 2),
        "n": rng.integers(1000, size=size),
        "picks": rng.integers(1000, size=square),
        "order": rng.permutation(size),
        "rows": rng.permutation(1000),
        "mask": rng.random(size) > 0.5,
        "masks": rng.random(square) > 0.5,
        "image": rng.integers(256, size=(720, 1280, 3), dtype=np.uint8),
        "levels": rng.integers(256, size=256, dtype=np.uint8),
    }


def _contender(statement: str, scope: dict[str, Any]) -> Contender:
    """It gives the statement's value, or else the array that it writes, which starts as a copy of an input."""
    if written := re.search(r"(\w+)_out\b|\bout\b", statement):
        scope = scope | {written[0]: scope[written[1] or "x"].copy()}
    code = compile(f"{statement}; result = {written[0]}" if written else f"result = {statement}", "", "exec")

    def run() -> Any:
        exec(code, scope)
        result = scope.pop("result")
        if scope["np"] is snp:
            xp.evaluate([each for each in outputs(result) if isinstance(each, snp.ndarray)])
        return result

    return run


def single_calls() -> str:
    inputs, times = _inputs(), {}
    scopes = [{"np": ns, **{name: ns.array(a) for name, a in inputs.items()}} for ns in (np, snp)]
    for statement in STATEMENTS:
        theirs, ours = (_contender(statement, scope) for scope in scopes)
        check(statement, ours(), theirs(), 1e-4 if "single" in statement else 1e-9)
        times[statement] = race({"theirs": theirs, "ours": ours}, rounds=3, turn=0.005).values()
    speeds = {statement: theirs / ours for statement, (theirs, ours) in times.items()}
    rows = [
        [f"`{statement}`", 1e6 * next(iter(times[statement])), speed]
        for statement, speed in sorted(speeds.items(), key=lambda item: item[1])
        if speed < _LOSS
    ]
    rows.append([f"**geometric mean of all {len(speeds)}**", None, geometric_mean(speeds.values())])
    return table([f"statements under {_LOSS}", "NumPy, µs", "shadowarray"], rows)
