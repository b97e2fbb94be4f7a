"""Runs the scripts in examples/. The compiled objective is tested with the genetic algorithm."""

import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(script, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [str(script), *map(str, arguments)])
    runpy.run_path(str(script), run_name="__main__")
    assert list(Path.cwd().glob(f"{script.stem}*.png"))


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)
def test_an_example_runs_and_saves_a_picture(script, monkeypatch):
    run(script, monkeypatch)


def test_tuning_reads_a_file_with_missing_cells(data_folder, monkeypatch, capsys):
    run(EXAMPLES / "tune.py", monkeypatch, data_folder / "breast_cancer.csv")
    assert "nan" not in capsys.readouterr().out.lower().split()


def test_the_network_beats_the_line_on_house_prices(data_folder, monkeypatch, capsys):
    run(EXAMPLES / "network.py", monkeypatch, data_folder / "boston.csv")
    printed = capsys.readouterr().out
    network, line = map(float, re.findall(r"test MSE (\S+)", printed))
    assert "Total params: 501" in printed
    assert network < line
