"""Runs each model far past the row at which float32 stops counting."""

import argparse

import jax
import numpy as np

import ngjax
from experiments.devices import models, stream
from experiments.timing import print_header, print_row
from ngjax import State

CHUNK = 1_000_000


def error(state: State) -> float:
    """RMSE against noisy targets, or the share of wrong labels."""
    xs, ys = stream(state, jax.random.key(2**30), 20_000)
    predictions = ngjax.predict(state, xs)
    if state.classifies:
        return float(np.mean(predictions != ys))
    return float(np.sqrt(np.mean((predictions - ys) ** 2)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.endurance", description=__doc__)
    parser.add_argument("--millions", type=int, default=100)
    millions = parser.parse_args().millions
    print_header(
        "Capacity 64", "Error after 1 million rows", f"After {millions} million", "Rows counted"
    )
    for name, state in models().items():
        errors = []
        for chunk in range(millions):
            state, _ = ngjax.replay(state, *stream(state, jax.random.key(chunk), CHUNK))
            errors.append(error(state))
        print_row(name, errors[0], errors[-1], f"{ngjax.count(state).learned:,}")


if __name__ == "__main__":
    main()
