"""Gravity between particles that are objects."""

import math

import numpy as np


class Particle:
    def __init__(self, x, y, mass):
        self.x, self.y, self.mass = x, y, mass
        self.vx = self.vy = 0.0

    def attract(self, other, dt):
        dx, dy = other.x - self.x, other.y - self.y
        distance = math.sqrt(dx * dx + dy * dy + 0.01)
        pull = other.mass * dt / (distance * distance * distance)
        self.vx += pull * dx
        self.vy += pull * dy

    def move(self, dt):
        self.x += self.vx * dt
        self.y += self.vy * dt


class World:
    def __init__(self, count):
        self.particles = [Particle(*row) for row in np.random.default_rng(3).random((count, 3)).tolist()]
        self.dt = 0.001

    def step(self):
        for particle in self.particles:
            for other in self.particles:
                if other is not particle:
                    particle.attract(other, self.dt)
        for particle in self.particles:
            particle.move(self.dt)


def main():
    world = World(100)
    for _ in range(500):
        world.step()
    print(sum(particle.x for particle in world.particles))
