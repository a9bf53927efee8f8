"""init --model: columns, constants, a user's own file, and refusals."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from rlsgen import BadInput, Spec
from rlsgen.analysis.logs import read_log
from rlsgen.cli import app
from rlsgen.models import ReadyModel, ReadyTable, built_in_names
from rlsgen.workflows.init import ModelRequest, init_model
from rlsgen.workflows.init.ready_columns import match_columns

SPRING = """
# Hooke's law.
[ready.signals]
x = { names = ["travel"], units = { m = 1, mm = 1e-3 } }

[ready.choices]
delay = { up_to = 20 }

[constants]
x_scale = 1
delay = 0
springs = 1

[model]
output = "force"
regressors = ["x_scale * x[-delay]"]
parameters = ["k"]

[derived]
stiffness = { value = "k / springs", unit = "N/m", range = [0, 1e6] }
"""


def write_log(path, columns):
    np.savetxt(path, np.column_stack(list(columns.values())), delimiter=",", header=",".join(columns), comments="")
    return path


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    travel = np.repeat(random.normal(0, 5, 200), 10)
    columns = {"Travel (mm)": random.normal(travel, 0.01), "load": random.normal(0.8 * np.roll(travel, 7), 0.05)}
    write_log(tmp_path / "log.csv", {"time": 0.01 * np.arange(2000), **columns})
    write_log(tmp_path / "timeless.csv", columns)
    write_log(tmp_path / "idle.csv", {"time": np.arange(500), "v": np.full(500, 3.7), "i": np.zeros(500)})
    (tmp_path / "spring.toml").write_text(SPRING)
    return tmp_path


def test_a_users_own_model_through_the_command(folder):
    arguments = "init log.csv --model spring.toml --signal force=load --set springs=4 -o rig.toml --json"
    result = json.loads(CliRunner().invoke(app, arguments.split(), catch_exceptions=False).stdout)
    assert result["derived"]["stiffness"]["value"] == pytest.approx(200, rel=0.05)
    assert Spec.load("rig.toml").constants == {"x_scale": 1e-3, "delay": 7, "springs": 4}
    assert "# Hooke's law." in (folder / "rig.toml").read_text()


@pytest.mark.parametrize(
    ("model", "headers", "expected"),
    [
        ("cell", "Time(s),Current(A),Voltage(V),Capacity(Ah)", {"v": "Voltage(V)", "i": "Current(A)"}),
        ("cell", "t,CellVoltage,PackCurrent,Temp", {"v": "CellVoltage", "i": "PackCurrent"}),
        ("cell", "t,ch1 [mV],ch2 [A]", {"v": "ch1 [mV]", "i": "ch2 [A]"}),
        ("cell", "t,Voltage,Voltage limit,Current (%),Shunt (A)", {"v": "Voltage", "i": "Shunt (A)"}),
        ("three_axis", "t,accel_x,accel_y,accel_z", {"x": "accel_x", "y": "accel_y", "z": "accel_z"}),
        ("cell", "t,Cell 1 (V),Cell 2 (V),Current", None),
        ("three_axis", "t,ax,ay,az,mx,my,mz", None),
    ],
)
def test_only_unambiguous_columns_match(model, headers, expected, tmp_path):
    log = read_log(write_log(tmp_path / "log.csv", dict.fromkeys(headers.split(","), np.arange(9.0))))
    if expected:
        assert {name: entry.header for name, entry in match_columns(log, ReadyModel(model), {}).items()} == expected
    else:
        with pytest.raises(BadInput, match="could each be"):
            match_columns(log, ReadyModel(model), {})


def test_a_foreign_unit_is_named_as_the_reason(tmp_path):
    log = read_log(write_log(tmp_path / "log.csv", dict.fromkeys(("t", "Voltage [kV]", "Current"), np.arange(9.0))))
    with pytest.raises(BadInput, match="known units are V, mV"):
        match_columns(log, ReadyModel("cell"), {})


@pytest.mark.parametrize(
    ("log", "request_", "words"),
    [
        ("log.csv", ModelRequest("cel"), "did you mean 'cell'"),
        ("log.csv", ModelRequest("spring.toml"), "--signal force=COLUMN"),
        ("log.csv", ModelRequest("spring.toml", {"froce": "load"}), "did you mean 'force'"),
        ("log.csv", ModelRequest("spring.toml", {"force": "load", "x": "load"}), "its own column"),
        ("log.csv", ModelRequest("spring.toml", {"force": "load"}, {"spring": 2}), "did you mean 'springs'"),
        ("log.csv", ModelRequest("spring.toml", {"force": "load"}, {"springs": -1}), "out of range"),
        ("timeless.csv", ModelRequest("spring.toml", {"force": "load"}), "--sample-time"),
        ("idle.csv", ModelRequest("cell"), "vary too little"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(folder, log, request_, words):
    with pytest.raises(BadInput, match=words):
        init_model(folder / log, request_, folder / "out.toml", None, None, False)
    assert not (folder / "out.toml").exists()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("names =", "nmes =", "nmes"),
        ("x_scale = 1\n", "", "x_scale"),
        ("x = {", "y = {", "no signal 'y'"),
        ("[model]", "[model", "cannot read"),
        ("[ready.choices]", "[ready.choises]", "choices"),
        ("[ready.choices]", "[ready.gate]\nq = 0.1\n[ready.choices]", "no parameter 'q'"),
    ],
)
def test_a_faulty_model_file_is_refused(folder, old, new, words):
    (folder / "spring.toml").write_text(SPRING.replace(old, new))
    with pytest.raises(BadInput, match=words):
        ReadyModel("spring.toml")


def test_a_prior_is_for_every_parameter(tmp_path):
    (tmp_path / "cell.toml").write_text(ReadyModel("cell").path.read_text().replace('b2 = "0.5 * r0"', ""))
    with pytest.raises(BadInput, match="leaves out a parameter"):
        ReadyModel(str(tmp_path / "cell.toml"))


def test_the_help_names_every_model():
    page = CliRunner().invoke(app, ["init", "--help"]).stdout
    assert [name for name in built_in_names() if name not in page] == []


def test_every_key_of_a_model_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "models.md").read_text(encoding="utf-8")
    keys = {key for table in ReadyTable.__subclasses__() for key in table.model_fields}
    assert [key for key in keys if not re.search(rf"`[\[{{]? ?{key}\b", page)] == []
