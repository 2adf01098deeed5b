"""The model file."""

import json
import os
import zipfile
from pathlib import Path

import chex
import numpy as np
import pytest
from models import DEFAULT, MODELS, PAPER, replayed

import ngjax
from ngjax._api.storage import FORMAT_VERSION

SAVED = Path(__file__).parent / "saved_models"
every_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)


@every_model
def test_a_loaded_model_is_the_saved_one_and_learns_on_alike(model, tmp_path):
    state = replayed(model.init(), *model.stream())
    ngjax.save(tmp_path / "model", state, metadata={"columns": ["température", "=1+1"]})
    loaded = ngjax.load(tmp_path / "model")
    chex.assert_trees_all_equal(loaded, state, strict=True)
    more = model.stream(seed=1)
    chex.assert_trees_all_equal(replayed(loaded, *more), replayed(state, *more))
    assert ngjax.load_metadata(tmp_path / "model") == {"columns": ["température", "=1+1"]}
    assert os.listdir(tmp_path) == ["model"]


@every_model
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_files_of_every_format_version_open(model, version):
    """Each file's metadata holds inputs, and what the release that wrote it predicted."""
    path = SAVED / f"version{version}" / f"{model.name}.ngjax"
    state, metadata = ngjax.load(path), ngjax.load_metadata(path)
    tolerance = {(1, DEFAULT): 0.04, (2, DEFAULT): 1e-3}.get((version, model), 1e-5)  # see the docs
    predictions = ngjax.predict(state, metadata["xs"])
    np.testing.assert_allclose(predictions, metadata["predictions"], atol=tolerance)
    with np.load(path) as members:
        np.testing.assert_array_equal(state.active, members["active"])
        assert ngjax.count(state)._asdict() == json.loads(members["ngjax.json"])["counts"]
    assert model.error(replayed(state, *model.stream(seed=2)), *model.stream(seed=1)) < 0.2


@pytest.fixture
def saved(tmp_path):
    ngjax.save(tmp_path / "model", replayed(PAPER.init(), *PAPER.stream()))
    return tmp_path / "model"


def rewritten(path, **changes):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["ngjax.json"] = json.dumps(json.loads(members["ngjax.json"]) | changes)
    with zipfile.ZipFile(path, "w") as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return path


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": FORMAT_VERSION + 1}, "newer than .* upgrade ngjax"),
        ({"capacity": 10**9}, "capacity must be an integer"),
        ({"capacity": 97}, "wrong shape"),
        ({"dtype": "float64"}, "jax_enable_x64"),
        ({"kind": "os.system"}, "not an ngjax model"),
    ],
)
def test_a_header_that_does_not_fit_is_refused(saved, changes, message):
    with pytest.raises(ngjax.ModelFileError, match=message):
        ngjax.load(rewritten(saved, **changes))


def test_truncated_damaged_and_foreign_files_are_refused(saved, tmp_path):
    whole = saved.read_bytes()
    with zipfile.ZipFile(saved) as archive:
        inside = (
            max(archive.infolist(), key=lambda member: member.compress_size).header_offset + 200
        )
    np.savez(tmp_path / "arrays.npz", a=np.ones(3))
    cuts = np.random.default_rng(0).integers(0, len(whole), 20)
    for contents in [
        b"",
        b"x,y\n1,2\n",
        (tmp_path / "arrays.npz").read_bytes(),
        whole[:inside] + bytes([whole[inside] ^ 1]) + whole[inside + 1 :],
        *(whole[:cut] for cut in cuts),
    ]:
        saved.write_bytes(contents)
        with pytest.raises(ngjax.ModelFileError, match="not an ngjax model"):
            ngjax.load(saved)


@pytest.mark.parametrize("header", [b"{'descr': (", b"  1\n 2", b"[]", b"\x00"])
def test_an_array_with_a_garbled_header_is_refused(saved, header):
    with zipfile.ZipFile(saved) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["active.npy"] = b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header
    with zipfile.ZipFile(saved, "w") as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    with pytest.raises(ngjax.ModelFileError, match="damaged"):
        ngjax.load(saved)


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    before = saved.read_bytes()

    def full_disk(*args, **keywords):
        raise OSError("No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    with pytest.raises(OSError, match="No space"):
        ngjax.save(saved, PAPER.init())
    assert saved.read_bytes() == before
    assert os.listdir(saved.parent) == ["model"]
    with pytest.raises(FileNotFoundError, match="no folder"):
        ngjax.save(saved.parent / "missing" / "model", PAPER.init())
