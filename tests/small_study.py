"""The study that the tests share. As a script, it is one process of two."""

import pickle
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import jax

from ngjax import ngnet, streams, studies

ROWS = 1000


def model(a=0.01, capacity=64):
    return ngnet.init(2, 1, capacity, ngnet.Config.paper(a=a, split=None, merge=None))


def small_study(**changes):
    stream, grid = partial(streams.balanced, rows=ROWS), {"a": [0.001, 1], "noise": [0.01, 0.02]}
    study = studies.Study(model, stream, streams.cross_grid(), grid, seeds=5, checkpoints=3)
    return replace(study, **changes)


def join(address, process, folder):
    from jaxlib import _jax

    # Gloo would otherwise listen wherever the machine's name resolves to.
    _jax.make_gloo_tcp_collectives = partial(_jax.make_gloo_tcp_collectives, hostname="127.0.0.1")
    jax.config.update("jax_platforms", "cpu")
    jax.distributed.initialize(
        coordinator_address=address,
        coordinator_bind_address=address,
        num_processes=2,
        process_id=process,
        cluster_detection_method="deactivate",
    )
    found = {"devices": jax.device_count(), "first": studies.run(small_study(), folder)}
    if process == 1:
        next(folder.glob("runs-*.npz")).unlink()
    found["resumed"] = studies.run(small_study(), folder)
    try:
        studies.run(small_study(seeds=[process]))
    except ValueError as error:
        found["refusal"] = str(error)
    (folder / "found.pickle").write_bytes(pickle.dumps(found))
    jax.distributed.shutdown()


if __name__ == "__main__":
    join(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
