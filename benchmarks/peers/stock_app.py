"""The same work as a Flower App, for a stock SuperLink and SuperNodes."""

import numpy as np
import work
from flwr.app import ArrayRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp
from flwr.serverapp.strategy import FedAvg

server = ServerApp()
client = ClientApp()


@server.main()
def main(grid, context):
    folder = context.run_config["folder"]
    strategy = FedAvg(fraction_evaluate=0, min_train_nodes=4, min_available_nodes=4)
    start = ArrayRecord(work.network().state_dict())
    result = strategy.start(grid, start, num_rounds=work.settings(folder)["rounds"])
    np.savez(f"{folder}/weights.npz", *result.arrays.to_numpy_ndarrays())


@client.train()
def train(message, context):
    folder, net = context.run_config["folder"], work.network()
    net.load_state_dict(message.content["arrays"].to_torch_state_dict())
    data = work.load(folder, context.node_config["index"])
    work.train(net, data, work.settings(folder), message.content["config"]["server-round"])
    content = {
        "arrays": ArrayRecord(net.state_dict()),
        "metrics": MetricRecord({"num-examples": 1}),
    }
    return Message(RecordDict(content), reply_to=message)
