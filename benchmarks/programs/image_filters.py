"""Finding edges in noisy colour frames: grey scale, gamma, Gaussian blur, unsharp mask, Sobel and dilation."""

import numpy as np

height, width, frames = 1080, 1920, 11

rng = np.random.default_rng(5)
y, x = np.ogrid[:height, :width]
scene = 100 + 50 * np.sin(x / 40) * np.cos(y / 60) + 60 * ((x // 120 + y // 120) % 2)
photo = np.clip(scene[:, :, None] + rng.integers(-20, 21, (height, width, 3)), 0, 255).astype(np.uint8)


def blur(image, sigma, radius=3):
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    taps /= taps.sum()
    padded = np.pad(image, radius, mode="edge")
    rows = sum(tap * padded[i : i + height, :] for i, tap in enumerate(taps))
    return sum(tap * rows[:, i : i + width] for i, tap in enumerate(taps))


def sobel(image):
    p = np.pad(image, 1, mode="reflect")
    gx = (p[:-2, 2:] + 2 * p[1:-1, 2:] + p[2:, 2:]) - (p[:-2, :-2] + 2 * p[1:-1, :-2] + p[2:, :-2])
    gy = (p[2:, :-2] + 2 * p[2:, 1:-1] + p[2:, 2:]) - (p[:-2, :-2] + 2 * p[:-2, 1:-1] + p[:-2, 2:])
    return np.hypot(gx, gy)


def dilate(mask):
    p = np.pad(mask, 1)
    return p[1:-1, 1:-1] | p[:-2, 1:-1] | p[2:, 1:-1] | p[1:-1, :-2] | p[1:-1, 2:]


edge_share, contrast = [], []
for frame in range(frames):
    rgb = np.roll(photo, 7 * frame, axis=1) / 255.0
    grey = (0.299 * rgb[..., 0] + 0.587 * rgb[..., 1] + 0.114 * rgb[..., 2]) ** (1 / 2.2)
    smooth = blur(grey, 1.5)
    sharp = np.clip(grey + 1.5 * (grey - smooth), 0, 1)
    strength = sobel(smooth)
    edges = dilate(strength > strength.mean() + 2 * strength.std())
    output = (255 * np.where(edges, 1.0, sharp)).astype(np.uint8)
    edge_share.append(edges.mean())
    contrast.append(sharp.std())

print(f"share of edge pixels {np.mean(edge_share):.12e}")
print(f"contrast {np.mean(contrast):.12e}")
print(f"brightness of the last frame {output.mean():.12e}")
