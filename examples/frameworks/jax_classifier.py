"""Trains a linear classifier with JAX on a folder of images with one subfolder per class.

python examples/frameworks/jax_classifier.py FOLDER
"""

import sys

import jax
import jax.numpy as jnp

import cedar_engine as ce
from cedar_engine import image

SIDE = 16


def loss(weights: jax.Array, images: jax.Array, labels: jax.Array, valid: jax.Array) -> jax.Array:
    scores = jax.nn.log_softmax(images.reshape(len(images), -1) @ weights)
    return -jnp.mean(scores[jnp.arange(len(labels)), labels], where=valid)


def main(folder: str) -> None:
    train = (
        ce.image_folder(folder, seed=42)
        .shuffle()
        .map(image.decode(), image.resize([SIDE, SIDE]), image.random_flip(), image.to_float())
        .map(image.normalize(mean=[0.5, 0.5, 0.5], std=[0.5, 0.5, 0.5]))
        .batch(8, pad=True)  # Every batch has one shape, so jit compiles once.
    )
    loss_and_gradient = jax.jit(jax.value_and_grad(loss))
    with train.loader(format="jax") as loader:
        weights = jnp.zeros((SIDE * SIDE * 3, len(loader.classes)))
        for epoch in range(10):
            total = 0.0
            for batch in loader:
                fields = batch["image"], batch["label"], batch["valid"]  # jit takes no strings
                value, gradient = loss_and_gradient(weights, *fields)
                weights -= 0.02 * gradient
                total += value
            print(f"epoch {epoch}: loss {total / len(loader):.3f}")


if __name__ == "__main__":
    main(sys.argv[1])
