"""Saved fixed32 blocks across releases. Never regenerate the files in stored/: they stand for users' flash memories."""

import json
from pathlib import Path

import pytest

from rlsgen import Estimator, Reference, Spec

STORED = sorted((Path(__file__).parent / "stored").glob("*.toml"))


@pytest.mark.parametrize("runner", [Estimator, Reference])
@pytest.mark.parametrize("spec_file", STORED, ids=lambda path: path.stem)
def test_a_stored_block_gives_the_same_estimate_and_covariance(spec_file, runner):
    estimator, then = runner(Spec.load(spec_file)), json.loads(spec_file.with_suffix(".json").read_text())
    assert estimator.restore(bytes.fromhex(spec_file.with_suffix(".hex").read_text())) == 0
    assert estimator.theta.tolist() == then["theta"]
    assert estimator.covariance.tolist() == [pytest.approx(row) for row in then["covariance"]]
