"""A classifier of three spirals with two hidden layers, trained by Adam on minibatches."""

import numpy as np

samples, classes, hidden, batch, epochs = 12_288, 3, 128, 1024, 20
rate, beta1, beta2 = 0.002, 0.9, 0.999

rng = np.random.default_rng(4)
labels = rng.integers(classes, size=samples)
radius = rng.uniform(0.1, 1.0, samples)
angle = 2 * np.pi * labels / classes + 4 * radius + 0.4 * rng.standard_normal(samples)
inputs = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])

layers = [(2, hidden), (hidden, hidden), (hidden, classes)]
params = []
for fan_in, fan_out in layers:
    params += [rng.standard_normal((fan_in, fan_out)) / np.sqrt(fan_in), np.zeros(fan_out)]
first_moments = [np.zeros_like(p) for p in params]
second_moments = [np.zeros_like(p) for p in params]


def forward(x):
    w1, b1, w2, b2, w3, b3 = params
    h1 = np.tanh(x @ w1 + b1)
    h2 = np.tanh(h1 @ w2 + b2)
    logits = h2 @ w3 + b3
    e = np.exp(logits - logits.max(axis=1, keepdims=True))
    return h1, h2, e / e.sum(axis=1, keepdims=True)


def gradients(x, y):
    h1, h2, probabilities = forward(x)
    d3 = probabilities.copy()
    d3[np.arange(len(y)), y] -= 1
    d3 /= len(y)
    d2 = (d3 @ params[4].T) * (1 - h2**2)
    d1 = (d2 @ params[2].T) * (1 - h1**2)
    return [x.T @ d1, d1.sum(axis=0), h1.T @ d2, d2.sum(axis=0), h2.T @ d3, d3.sum(axis=0)]


t = 0
for _ in range(epochs):
    order = rng.permutation(samples)
    for start in range(0, samples, batch):
        chosen = order[start : start + batch]
        t += 1
        for i, gradient in enumerate(gradients(inputs[chosen], labels[chosen])):
            first_moments[i] = beta1 * first_moments[i] + (1 - beta1) * gradient
            second_moments[i] = beta2 * second_moments[i] + (1 - beta2) * gradient**2
            mean, variance = first_moments[i] / (1 - beta1**t), second_moments[i] / (1 - beta2**t)
            params[i] -= rate * mean / (np.sqrt(variance) + 1e-8)

probabilities = forward(inputs)[2]
print(f"loss {-np.mean(np.log(probabilities[np.arange(samples), labels])):.12e}")
print(f"accuracy {np.mean(probabilities.argmax(axis=1) == labels):.12e}")
