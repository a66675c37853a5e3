"""The peers' task, written as Flower's PyTorch quickstart writes its own.

The peers are spared what they can be: the data is scaled and cut for them beforehand, and they do
no evaluation, checkpoints, TLS or authentication.
"""

import json
import math
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

torch.set_num_threads(1)  # as fedphm does, since the nodes outnumber the cores


def settings(folder):
    return json.loads(Path(folder, "settings.json").read_text())


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(18, 10), nn.Sigmoid(), nn.Linear(10, 1))


def load(folder, index):
    share = np.load(f"{folder}/node-{index}.npz")
    return torch.from_numpy(share["inputs"]), torch.from_numpy(share["labels"])


def batches(inputs, labels, given):
    if not given["tuned"]:
        return DataLoader(TensorDataset(inputs, labels), given["batch_size"], shuffle=True)
    return ((inputs[i], labels[i]) for i in torch.randperm(len(inputs)).split(given["batch_size"]))


def train(net, data, given, round_number):
    lr = given["lr"] * (1 + math.cos(math.pi * (round_number - 1) / given["rounds"])) / 2
    optimizer = torch.optim.Adam(net.parameters(), lr=lr)
    for _ in range(given["local_epochs"]):
        for inputs, labels in batches(*data, given):
            optimizer.zero_grad()
            nn.functional.mse_loss(net(inputs).squeeze(1), labels).sqrt().backward()
            optimizer.step()
