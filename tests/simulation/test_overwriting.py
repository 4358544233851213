"""Overwriting a simulation deletes only what the earlier one wrote."""

import json
from pathlib import Path

import pytest

import scopescore


def overwrite(folder):
    scopescore.simulate("ring", seed=1).save(folder, overwrite=True)


@pytest.fixture
def stale(tmp_path):
    """A file that the folder's simulation wrote, and that the next one lacks."""
    outputs = {"emitters": scopescore.Points([[1, 2]])}
    return scopescore.Simulation(outputs, [], {"simulator": "movie"}).save(tmp_path)[0]


def test_an_untouched_output_goes(stale, caplog):
    overwrite(stale.parent)
    assert {path.name for path in stale.parent.iterdir()} == {"truth.csv", "estimates.csv", "simulation.json"}
    overwrite(stale.parent)
    assert len(list(stale.parent.iterdir())) == 3
    assert "is left" not in caplog.text


def test_a_file_that_took_an_outputs_name_stays(stale, caplog):
    stale.write_text("x,y\n5,6\n")
    overwrite(stale.parent)
    assert stale.read_text() == "x,y\n5,6\n"
    assert "emitters.csv is not from this simulation" in caplog.text


@pytest.mark.parametrize("lacks", ["digests", "simulator"])
def test_another_programs_record_deletes_nothing(stale, lacks):
    record = json.loads((path := stale.with_name("simulation.json")).read_text())
    record |= {"files": list(record["files"])} if lacks == "digests" else {"provenance": {}}
    path.write_text(json.dumps(record))
    overwrite(stale.parent)
    assert stale.exists()


def test_an_output_that_cannot_be_deleted_is_named(stale, monkeypatch, caplog):
    def refuse(path, missing_ok=False):
        if path == stale:
            raise PermissionError(13, "in use")

    monkeypatch.setattr(Path, "unlink", refuse)
    overwrite(stale.parent)
    assert "is left there: in use" in caplog.text
