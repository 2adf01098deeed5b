"""Time one study on one CPU device and on two: run `python -m experiments.sharding`."""

import time
from functools import partial

import jax
import numpy as np

from ngjax import ngnet, streams, studies

REPEATS = 2


def main() -> None:
    jax.config.update("jax_num_cpu_devices", 2)
    study = studies.Study(
        model=partial(ngnet.init, 2, 1, 256, ngnet.Config.paper()),
        stream=partial(streams.balanced, rows=100_000),
        test=streams.cross_grid(),
        seeds=48,
    )
    seconds: dict[int, list[float]] = {1: [], 2: []}
    errors = {}
    for _ in range(1 + REPEATS):  # the first round compiles
        for count, times in seconds.items():
            started = time.perf_counter()
            results = studies.run(study, devices=jax.devices("cpu")[:count], progress=False)
            times.append(time.perf_counter() - started)
            errors[count] = results.runs["rmse"]
    one, two = (min(times[1:]) for times in seconds.values())
    print(f"One device {one:.2f} s, two devices {two:.2f} s: {one / two:.2f} times as fast.")
    print("The results are", "identical." if np.array_equal(errors[1], errors[2]) else "different.")


if __name__ == "__main__":
    main()
