"""Flower's deprecated `start_server` and `start_client`. Arguments: FOLDER PORT [NODE]."""

import sys

import flwr as fl
import numpy as np

folder, address = sys.argv[1], f"127.0.0.1:{sys.argv[2]}"


def serve():
    import json
    from pathlib import Path

    rounds = json.loads(Path(folder, "settings.json").read_text())["rounds"]

    def keep_last(round_number, arrays, _):
        if round_number == rounds:
            np.savez(f"{folder}/weights.npz", *arrays)

    strategy = fl.server.strategy.FedAvg(
        fraction_evaluate=0,
        min_fit_clients=4,
        min_available_clients=4,
        on_fit_config_fn=lambda round_number: {"round": round_number},
        evaluate_fn=keep_last,
    )
    config = fl.server.ServerConfig(num_rounds=rounds)
    fl.server.start_server(server_address=address, config=config, strategy=strategy)


def join(index):
    import torch
    import work

    net, data, given = work.network(), work.load(folder, index), work.settings(folder)

    class Client(fl.client.NumPyClient):
        def get_parameters(self, config):
            return [value.numpy() for value in net.state_dict().values()]

        def fit(self, parameters, config):
            net.load_state_dict(
                dict(zip(net.state_dict(), map(torch.tensor, parameters), strict=True))
            )
            work.train(net, data, given, config["round"])
            return self.get_parameters({}), 1, {}

    fl.client.start_client(server_address=address, client=Client().to_client(), insecure=True)


if len(sys.argv) > 3:
    join(sys.argv[3])
else:
    serve()
