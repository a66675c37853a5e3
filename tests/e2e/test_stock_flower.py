"""The same two apps on Flower's own SuperLink and SuperNodes."""

from pathlib import Path

import numpy as np
import pytest
import tomli_w

from harness import weights
from stock import stock_flower

APP = Path(__file__).parents[2] / "deploy" / "flower-app"


@pytest.mark.slow
@pytest.mark.timeout(3000)
@pytest.mark.parametrize(("nodes", "secure"), [(2, False), (3, True)], ids=["plain", "secure"])
def test_one_seed_gives_the_same_weights_on_stock_flower(fedphm, fleet, tmp_path, nodes, secure):
    given = {"nodes": nodes, "secure_aggregation": secure, "rounds": 2, "local_epochs": 2}
    # With no cap, `run` would take the literature's for NASA's file names, and a server the data's.
    given |= {"seed": 7, "wait": 200, "cap": 175}
    (options := tmp_path / "options.toml").write_text(tomli_w.dumps(given))
    fedphm("run", "--data", fleet, "--out", "ours", "--config", options).succeeds()

    files = [tmp_path / f"node-{index}.toml" for index in range(nodes)]
    for index, file in enumerate(files):
        data = {"path": str(fleet), "share": {"index": index, "of": nodes}}
        file.write_text(tomli_w.dumps({"name": file.stem, "data": data}))
    with stock_flower(tmp_path, [f'config="{file}"' for file in files]) as flwr_run:
        log = flwr_run(APP, f'out="{tmp_path / "stock"}" options="{options}" data="{fleet}"')

    assert (tmp_path / "stock/summary.json").exists(), log
    assert np.array_equal(weights(tmp_path / "stock"), weights(tmp_path / "ours"))
    assert len(list(tmp_path.glob("node-*.node/runs/*/model.safetensors"))) == nodes
