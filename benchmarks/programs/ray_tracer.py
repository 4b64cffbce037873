"""Mirrored spheres on a chequered floor. Masks select the rays that hit, so arrays keep getting new lengths."""

import numpy as np

WIDTH, HEIGHT, FRAMES, BOUNCES = 320, 240, 40, 4
FAR = 1e30
LIGHT = (5.0, 6.0, -8.0)
# Centre, radius, colour and how much it mirrors. The last is the floor.
SPHERES = [
    ((0.8, 0.1, 1.0), 0.6, (0.1, 0.2, 1.0), 0.5),
    ((-0.7, 0.1, 2.2), 0.6, (0.6, 0.3, 0.6), 0.6),
    ((-2.4, 0.2, 3.4), 0.7, (1.0, 0.6, 0.2), 0.4),
    ((-0.2, -0.3, 0.4), 0.2, (0.2, 0.9, 0.3), 0.3),
    ((0.0, -1000.5, 0.0), 1000.0, (0.8, 0.8, 0.8), 0.25),
]


def dot(a, b):
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def plus(a, scale, b):
    return [x + scale * y for x, y in zip(a, b)]


def unit(a):
    length = np.sqrt(dot(a, a))
    scale = 1.0 / np.where(length == 0, 1, length)
    return [x * scale for x in a]


def distance(sphere, origin, direction):
    offset = plus(origin, -1, sphere[0])
    half = dot(direction, offset)
    discriminant = half * half - dot(offset, offset) + sphere[1] ** 2
    root = np.sqrt(np.maximum(discriminant, 0))
    nearer = np.where(-half - root > 0, -half - root, root - half)
    return np.where((discriminant > 0) & (nearer > 0), nearer, FAR)


def shade(sphere, origin, direction, along, bounce):
    centre, radius, colour, mirrors = sphere
    point = plus(origin, along, direction)
    normal = [x / radius for x in plus(point, -1, centre)]
    to_light, outside = unit(plus(LIGHT, -1, point)), plus(point, 1e-4, normal)
    is_lit = True
    for other in SPHERES:
        is_lit = is_lit & (distance(other, outside, to_light) == FAR)
    diffuse = np.maximum(dot(normal, to_light), 0) * is_lit
    if sphere is SPHERES[-1]:
        diffuse = diffuse * ((point[0] * 2).astype(int) % 2 == (point[2] * 2).astype(int) % 2)
    gloss = np.clip(dot(normal, unit(plus(to_light, -1, direction))), 0, 1) ** 50 * is_lit
    seen = [0.05 + diffuse * part + gloss for part in colour]
    if bounce < BOUNCES:
        reflected = unit(plus(direction, -2 * dot(direction, normal), normal))
        seen = plus(seen, mirrors, trace(outside, reflected, bounce + 1))
    return seen


def trace(origin, direction, bounce):
    distances = [distance(sphere, origin, direction) for sphere in SPHERES]
    nearest = distances[0]
    for each in distances[1:]:
        nearest = np.minimum(nearest, each)
    seen = [np.zeros(len(nearest)) for _ in range(3)]
    for sphere, along in zip(SPHERES, distances):
        hit = (nearest != FAR) & (along == nearest)
        if hit.any():
            rays = [x[hit] for x in origin], [x[hit] for x in direction]
            for channel, part in zip(seen, shade(sphere, *rays, along[hit], bounce)):
                channel[hit] = part
    return seen


across = np.tile(np.linspace(-1, 1, WIDTH), HEIGHT)
down = np.repeat(np.linspace(1, -0.5, HEIGHT), WIDTH)
total = np.zeros(3)
for frame in range(FRAMES):
    eye = [np.full(WIDTH * HEIGHT, x) for x in (0.05 * frame - 0.3, 0.35, -1.0)]
    image = trace(eye, unit(plus([across, down, 0.0], -1, eye)), 0)
    total += [np.clip(channel, 0, 1).mean() for channel in image]
print("mean colour", *(total / FRAMES).tolist())
