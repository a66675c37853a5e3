"""A model that is no perceptron, added as anyone would add one: in a single file."""

from typing import ClassVar

import numpy as np
from torch import nn

from fedphm.rul.models.base import RulModel
from fedphm.rul.models.constants import RulConstants


class Reader(nn.Module):
    def __init__(self, sensors):
        super().__init__()
        self.gru = nn.GRU(sensors, 8, batch_first=True)
        self.head = nn.Sequential(nn.Dropout(0.05), nn.Linear(8, 1))

    def forward(self, windows):
        return self.head(self.gru(windows)[0][:, -1])


class Recurrent(RulModel):
    name = "recurrent"
    defaults: ClassVar = {"rounds": 5, "local_epochs": 2, "batch_size": 256, "lr": 0.02}

    class Constants(RulConstants):
        window: int = 4

    def inputs(self, fleet, at):
        rows = at[:, None] - np.arange(self.constants.window)[::-1]
        return fleet.sensors[np.maximum(rows, fleet.by_row(fleet.first)[at, None])].astype("f")

    def module(self):
        return Reader(len(self.config.sensors))
