"""A new model is one file, and a node answers only the queries that its model names."""

import numpy as np
import pytest

import faults
from fedphm.errors import RefusalError
from fedphm.registry import load_task, parse_config
from harness import summary, weights


def test_a_recurrent_model_in_one_file_trains_in_a_real_federation(fedphm, fleet, tmp_path):
    for out in ("run", "again"):
        options = ("--data", fleet, "--out", out, "--model", "recurrent", "--nodes", 2)
        fedphm("run", *options, prepare=faults.add_models).succeeds()
    assert summary(tmp_path / "run")["test"]["all_cycles"]["rmse"] < 20  # a constant scores 40
    assert np.array_equal(weights(tmp_path / "run"), weights(tmp_path / "again"))
    printed = fedphm("predict", "run", fleet, prepare=faults.add_models).succeeds().out
    assert len(printed.splitlines()) == 29
    fedphm("predict", "run", fleet).fails("model", "mlp and trend")


def test_an_unknown_query_is_refused():
    with pytest.raises(RefusalError, match="no query PairProducts"):
        load_task(parse_config({"model": "mlp"})).model.query("PairProducts", {})
