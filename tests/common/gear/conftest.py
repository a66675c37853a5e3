import numpy as np
import pandas as pd
import pytest

from fedphm.gear.data.simulator import simulate_gearbox


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FEDPHM_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def gearbox(tmp_path_factory):
    """Simulated recordings in the challenge's folders. Tests must not change them."""
    folder = tmp_path_factory.mktemp("gearbox")
    simulate_gearbox(folder, recordings=84, seed=1)
    return folder


@pytest.fixture(scope="session")
def features():
    """A made-up table in which neighbouring levels are alike. Tests must not change it."""
    rng = np.random.default_rng(0)
    cases = [[0, 1, 2, 3, 4, 6], [100, 300, 900, 2700], [50, 200], range(16)]
    frame = pd.MultiIndex.from_product(cases).to_frame(False, ["level", "rpm", "torque", "rep"])
    for index in range(8):
        wear = np.exp(-np.square(frame["level"] - index + 0.5) / 2)
        noise = rng.normal(0, 0.1, len(frame))
        frame[f"feature_{index}"] = frame["rpm"] ** 0.1 * np.exp(3 * wear + noise)
    return frame


@pytest.fixture(scope="session")
def table(features, tmp_path_factory):
    file = tmp_path_factory.mktemp("table") / "features.csv"
    features.to_csv(file, index=False)
    return file
