"""The learning rate of each round. The server needs it too, and so it does without torch."""

import math

from fedphm.config import RunConfig


def learning_rate(config: RunConfig, round_number: int) -> float:
    if config.lr_schedule == "constant":
        return config.lr
    return config.lr * (1 + math.cos(math.pi * (round_number - 1) / config.rounds)) / 2
