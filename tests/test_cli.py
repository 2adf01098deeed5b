import json
import sys
from pathlib import Path

import duckdb
import jax
import numpy as np
import pytest
from commands import blob_lines, column, plant_lines, write

import ngjax
from ngjax import ngnet
from ngjax._api import learning
from ngjax.cli import chunks

PNG = b"\x89PNG"


@pytest.fixture
def plant(ngjax_command):
    write("plant.csv", plant_lines(2000))
    return ngjax_command("replay plant.csv --target power --save plant.ngjax --json").json


def test_demo_learns_the_cross_function(ngjax_command):
    facts = ngjax_command("demo --json").json
    assert facts["rmse"] < 0.04
    assert facts["units"] > 10
    assert Path("ngjax-demo.png").read_bytes().startswith(PNG)


def test_replay_gives_the_library_s_model_and_error(plant):
    table = np.loadtxt("plant.csv", delimiter=",", skiprows=1, encoding="utf-8")
    rows = np.pad(table, [(0, chunks.MOST_ROWS - len(table)), (0, 0)])
    mask = np.arange(len(rows)) < len(table)
    state, info = ngjax.replay(ngnet.init(2, 1), rows[:, :2], rows[:, 2:], mask)
    assert jax.tree.all(jax.tree.map(np.array_equal, ngjax.load("plant.ngjax"), state))
    misses = np.asarray(info.prediction)[1:2000, 0] - table[1:, 2]
    assert plant["rmse"]["power"] == pytest.approx(np.sqrt(np.mean(misses**2)))
    recent = misses[-plant["recent_rows"] :]
    assert plant["recent_rmse"]["power"] == pytest.approx(np.sqrt(np.mean(recent**2)))


def test_any_length_takes_one_compilation(ngjax_command, plant):
    programs = len(learning._teach_map._compiled)
    write("long.csv", plant_lines(2 * chunks.MOST_ROWS + 5))
    assert ngjax_command("replay long.csv --target power --json").json["rows"] > chunks.MOST_ROWS
    assert len(learning._teach_map._compiled) == programs


def test_predict_matches_columns_by_name_and_keeps_every_row(ngjax_command, plant):
    fresh = [line.split(",") for line in plant_lines(400, seed=1)[1:]]
    fresh[7][0], fresh[8][0] = "", "inf"
    write("new.csv", ["note,DÉBIT,truth,heat", *(f'"a, 007",{b},{c},{a}' for a, b, c in fresh)])
    result = ngjax_command("predict plant.ngjax new.csv")
    rows = result.rows
    assert [[row["heat"], row["DÉBIT"], row["truth"]] for row in rows] == fresh
    assert rows[0]["note"] == "a, 007"
    assert rows[8]["power_predicted"] == ""
    assert "data row 9, at column 'heat'" in result.errors
    widths = column(rows, "power_high") - column(rows, "power_low")
    assert widths[7] > np.nanmedian(widths)
    truth, mean, low, high = (
        np.delete(column(rows, name), [7, 8])
        for name in ("truth", "power_predicted", "power_low", "power_high")
    )
    assert np.sqrt(np.mean((mean - truth) ** 2)) < 0.5
    assert 0.8 < np.mean((low < truth) & (truth < high)) <= 1
    narrow = ngjax_command("predict plant.ngjax new.csv --coverage 0.5").rows
    width = column(narrow, "power_high") - column(narrow, "power_low")
    np.testing.assert_allclose(np.delete(width, [7, 8]) / (high - low), 0.6745 / 1.6449, rtol=2e-3)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.jsonl", "out.parquet"])
def test_every_output_format_holds_the_same_predictions(ngjax_command, plant, name):
    write("new.csv", plant_lines(400))
    wanted = column(ngjax_command("predict plant.ngjax new.csv").rows, "power_predicted")
    for _ in range(2):  # earlier predictions may be replaced
        assert ngjax_command("predict plant.ngjax new.csv --json -o", name).json["rows"] == 400
    got = duckdb.sql(f"SELECT power_predicted FROM '{name}'").fetchnumpy()["power_predicted"]
    np.testing.assert_allclose(got, wanted, rtol=1e-6)
    assert "power_predicted_2" in ngjax_command("predict plant.ngjax", name).output


def test_predictions_keep_a_table_s_decimal_commas(ngjax_command, plant):
    write("new.csv", [line.replace(",", ";").replace(".", ",") for line in plant_lines(400)])
    row = ngjax_command("predict plant.ngjax new.csv --decimal-comma").output.splitlines()[1]
    cells = [float(cell.replace(",", ".")) for cell in row.split(";")]
    assert "." not in row
    assert cells[3] == pytest.approx(cells[2], abs=1)


def test_a_classifier_keeps_its_labels_as_text(ngjax_command):
    labels = ("=1+1", "-1", "émeu")
    write("a.csv", [line.replace("kind", "@kind$x^$") for line in blob_lines(labels)])
    line = "replay a.csv --target @kind$x^$ --classify --save m --json --plot a.svg"
    facts = ngjax_command(line).json
    assert facts["labels"] == ["-1", "=1+1", "émeu"]
    assert facts["recent_accuracy"] == 1
    rows = ngjax_command("predict m a.csv").rows
    assert [row["'@kind$x^$_predicted"] for row in rows] == ["'=1+1", "-1", "émeu"] * 50
    assert column(rows, "'@kind$x^$_probability_émeu")[2::3].min() > 0.8
    first = json.loads(ngjax_command("predict m a.csv --json").output.splitlines()[0])
    assert first["@kind$x^$_predicted"] == "=1+1"


def test_lags_forecast_a_series_across_chunks(ngjax_command):
    series = np.sin(0.3 * np.arange(chunks.MOST_ROWS + 50))
    write("a.csv", ["level", *(f"{value:.6f}" for value in series[:-1]), '""'])
    facts = ngjax_command("replay a.csv --target level --lags 2 --save m --json").json
    assert facts["inputs"] == ["level[-1]", "level[-2]"]
    assert facts["counts"]["learned"] == len(series) - 3
    predicted = column(ngjax_command("predict m a.csv").rows, "level_predicted")
    assert np.isnan(predicted[:2]).all()
    np.testing.assert_allclose(predicted[2:], series[2:], atol=0.01)
    chosen = ngjax_command("replay a.csv --target level --lags 5 1 --json").json
    assert chosen["inputs"] == ["level[-1]", "level[-5]"]


def test_inspect_repeats_the_replay_s_report(ngjax_command, plant):
    facts = ngjax_command("inspect plant.ngjax --json --plot a.png").json
    assert facts.items() <= plant.items()
    assert Path("a.png").read_bytes().startswith(PNG)
    assert "'heat', 'débit'" in ngjax_command("inspect plant.ngjax").output


def test_a_model_saved_from_python_takes_its_columns_in_order(ngjax_command, plant):
    ngjax.save("bare", ngjax.load("plant.ngjax"))
    write("new.csv", plant_lines(400))
    assert "2, with no names" in ngjax_command("inspect bare").output
    assert ngjax_command("predict bare new.csv").refused("--features")
    rows = ngjax_command("predict bare new.csv --features heat débit").rows
    np.testing.assert_allclose(column(rows, "y0_predicted"), column(rows, "power"), atol=2)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("replay plant.csv --target power --save ./plant.csv", "would overwrite"),
        ("replay plant.csv --target power --save link.csv", "would overwrite"),
        ("replay plant.csv --target power --save other.csv", "is not an ngjax model"),
        ("replay plant.csv --target power --save m.png --plot m.png", "would overwrite"),
        ("replay plant.csv --target power --plot other.csv", "must end in"),
        ("replay plant.csv --target power --save no/m", "no folder"),
        ("predict plant.ngjax plant.csv -o link.csv", "would overwrite"),
        ("predict plant.ngjax plant.csv -o other.csv", "no earlier predictions"),
        ("predict plant.ngjax other.csv -o out.csv", "no column 'heat'"),
        ("predict plant.csv plant.ngjax", "not an ngjax model"),
        ("inspect absent", "No such file"),
        ("replay absent.csv --target power", "No such file"),
        ("replay . --target power", "not a regular file"),
        ("replay plant.csv --target power --features power heat", "given twice"),
        ("replay plant.csv --target power heat --classify", "one target"),
        ("replay plant.csv --target power --classify", "limit of 1,024 labels"),
        ("replay plant.csv --target power --capacity 100000000", "65,536"),
        ("replay plant.csv --target power --lags 5000", "limit of 4,096"),
        ("replay plant.csv --target power --lags 0", "must be from 1"),
        ("replay plant.csv --target power --set colour=3", "not 'colour'"),
        ("replay plant.csv --target power --encoding klingon", "unknown"),
        ("replay plant.csv --target power --resume", "needs --save"),
        ("replay plant.csv --target power -o link.csv", "would overwrite"),
        ("replay plant.csv --target power -o other.csv", "no earlier predictions"),
        ("replay plant.csv other.csv --target power", "other.csv has no column 'power'"),
        ("replay plant.csv other.csv --target power --save other.csv", "would overwrite"),
        ("replay - - --target power", "only once"),
        ("replay plant.csv --target power --horizon 10001", "must be from 1 to 10,000"),
    ],
)
def test_a_refused_command_changes_no_file(ngjax_command, plant, line, cause):
    write("other.csv", ["a,b", "1,2"])
    Path("link.csv").hardlink_to("plant.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert ngjax_command(line).refused(cause)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_missing_extra_is_named(ngjax_command, monkeypatch):
    monkeypatch.delitem(sys.modules, "ngjax.cli.demo", raising=False)
    monkeypatch.delitem(sys.modules, "ngjax.cli.pictures", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert ngjax_command("demo").refused("pip install '.[cli]'")
