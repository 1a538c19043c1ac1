"""Trains a small network to tell three spirals apart, and saves it for examples/c/serve.c.

python examples/train_spirals.py spirals.bin
"""

import argparse
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

WIDTHS = [2, 128, 128, 3]
POINTS, NOISE = 600, 0.15
STEPS, LEARNING_RATE, MOMENTUM = 1000, 0.05, 0.9

Layers = list[tuple[jax.Array, jax.Array]]


def make_spirals(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Points within the unit circle, and the arm that each lies on."""
    random = np.random.default_rng(seed)
    arms, radii = random.integers(0, 3, POINTS), random.uniform(0.1, 1, POINTS)
    angles = 2 * np.pi * (arms / 3 + radii) + random.normal(0, NOISE, POINTS)
    return np.stack([radii * np.cos(angles), radii * np.sin(angles)], 1, dtype=np.float32), arms


def scores(layers: Layers, x: jax.Array) -> jax.Array:
    for weights, bias in layers[:-1]:
        x = jax.nn.relu(x @ weights + bias)
    weights, bias = layers[-1]
    return x @ weights + bias


@jax.jit
def train(points: jax.Array, arms: jax.Array) -> Layers:
    def loss(layers: Layers) -> jax.Array:
        return -jax.nn.log_softmax(scores(layers, points))[jnp.arange(POINTS), arms].mean()

    def step(_: int, state: tuple[Layers, Layers]) -> tuple[Layers, Layers]:
        layers, velocity = state
        velocity = jax.tree.map(lambda v, g: MOMENTUM * v + g, velocity, jax.grad(loss)(layers))
        return jax.tree.map(lambda p, v: p - LEARNING_RATE * v, layers, velocity), velocity

    keys = jax.random.split(jax.random.key(0), len(WIDTHS) - 1)
    layers = [
        (jax.nn.initializers.he_normal()(key, (inputs, outputs)), jnp.zeros(outputs))
        for key, inputs, outputs in zip(keys, WIDTHS, WIDTHS[1:], strict=False)
    ]
    return jax.lax.fori_loop(0, STEPS, step, (layers, jax.tree.map(jnp.zeros_like, layers)))[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="where to save the model")
    file = parser.parse_args().file
    layers = train(*make_spirals(0))

    # The weights are closed over, so they become part of the saved program.
    @jax.jit
    def classify(points: jax.Array) -> jax.Array:
        return jax.nn.softmax(scores(layers, points))

    points, arms = make_spirals(1)
    print(f"{np.mean(classify(points).argmax(1) == arms):.1%} of new points are classified right")
    any_batch = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, 2"), jnp.float32)
    file.write_bytes(jax.export.export(classify, platforms=["cpu"])(any_batch).serialize())


if __name__ == "__main__":
    main()
