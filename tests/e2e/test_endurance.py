"""A long run among nodes that keep dying."""

import random
from functools import partial

import psutil
import pytest

import faults
from harness import rounds

NAMES = ("steady", "bravo", "charlie", "delta")


@pytest.mark.slow
@pytest.mark.timeout(1500)
def test_500_rounds_of_random_deaths_finish_in_flat_memory(site, fleet):
    site.invite(*NAMES)
    server = site.server("--rounds", 500, "--data", fleet)
    steady = site.node("steady", prepare=partial(faults.dawdle, 0.05))
    others = {name: site.node(name) for name in NAMES[1:]}
    rng, memory = random.Random(0), {}

    for round_number in range(10, 490, 10):
        site.reaches(round_number)
        memory[round_number] = [psutil.Process(c.pid).memory_info().rss for c in (server, steady)]
        for name in rng.sample(sorted(others), rng.choice([1, 1, 1, 2, 3])):
            others[name].kill()
            others[name] = site.node(name)
    server.succeeds()

    records = rounds(site.run)
    assert [record["round"] for record in records] == list(range(1, 501))
    assert sum(bool(record["left_out"]) for record in records) > 10
    print("resident bytes of the server and a node:", memory[100], memory[480])
    for early, late in zip(memory[100], memory[480], strict=True):
        assert late - early < 10 << 20
