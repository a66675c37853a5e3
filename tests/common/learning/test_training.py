"""Local training against torch's own optimizers and autograd."""

import numpy as np
import pytest
import torch

from fedphm.learning.schedule import learning_rate
from fedphm.learning.training import ProximalOptimizer, _epochs, train_round
from fedphm.registry import load_task, parse_config
from fedphm.source import Source

MODEL = load_task(parse_config({})).model


def batches(count=6):
    generator = torch.Generator().manual_seed(0)
    return [
        (torch.randn(32, 18, generator=generator), torch.randn(32, generator=generator))
        for _ in range(count)
    ]


def rmse(outputs, targets):
    return (outputs.view(-1) - targets).square().mean().sqrt()


def flat(tensors):
    return torch.cat([tensor.reshape(-1) for tensor in tensors])


def test_the_proximal_gradient_is_mu_times_the_drift_on_every_batch():
    network = MODEL.network()
    start = network.vector.numpy().copy()
    steps = ProximalOptimizer(network, parse_config({"mu": 0.3}), lr=0.05)
    for inputs, targets in batches():
        drift = network.vector - torch.from_numpy(start)
        of_loss = flat(
            torch.autograd.grad(
                rmse(network.module(inputs), targets), list(network.module.parameters())
            )
        )
        steps.step(rmse(network.module(inputs), targets))
        torch.testing.assert_close(steps.gradient - of_loss, 0.3 * drift, atol=1e-6, rtol=0)
    assert drift.norm() > 0.1


@pytest.mark.parametrize(
    ("name", "optimizer"), [("adam", torch.optim.Adam), ("sgd", torch.optim.SGD)]
)
def test_it_follows_a_plain_torch_loop_on_the_papers_objective(name, optimizer):
    network = MODEL.network()
    plain = torch.nn.Sequential(torch.nn.Linear(18, 10), torch.nn.Sigmoid(), torch.nn.Linear(10, 1))
    with torch.no_grad():
        for theirs, ours in zip(plain.parameters(), network.module.parameters(), strict=True):
            theirs.copy_(ours.reshape(-1, ours.shape[-1]).T.reshape(theirs.shape))
    anchor = flat(plain.parameters()).detach()
    steps = ProximalOptimizer(network, parse_config({"mu": 0.3, "optimizer": name}), lr=0.05)
    stepper = optimizer(plain.parameters(), lr=0.05)
    for inputs, targets in batches():
        steps.step(rmse(network.module(inputs), targets))
        stepper.zero_grad()
        proximal = 0.3 / 2 * (flat(plain.parameters()) - anchor).square().sum()
        (rmse(plain(inputs), targets) + proximal).backward()
        stepper.step()
    torch.testing.assert_close(
        network.module(inputs).view(-1), plain(inputs).view(-1), atol=1e-4, rtol=0
    )


def test_the_cosine_falls_from_the_full_rate_and_never_reaches_zero():
    config = parse_config({"lr": 0.1, "rounds": 4})
    rates = [learning_rate(config, number) for number in (1, 3, 4)]
    assert rates == pytest.approx([0.1, 0.05, 0.014645], abs=1e-6)


def test_local_steps_cut_the_epochs_short():
    config = parse_config({"local_epochs": 5, "batch_size": 4, "local_steps": 4})
    assert [len(order) for order in _epochs(10, config, np.random.default_rng(0))] == [10, 4]


def test_early_stopping_returns_the_best_epochs_weights(fleet):
    def after(**options):
        task = load_task(parse_config({"lr": 0.3, **options}))
        data = task.read(Source(path=fleet), name="a", min_rows=10)
        model = task.model.prepared(lambda query, vet=None: query.answer(data))
        examples, start = model.examples(data), model.network().vector.numpy()
        trained = train_round(model, examples, start, name="a", round_number=1)
        return model.validation_metrics(examples.validate(model.network(trained)))["rmse"]

    errors = [after(local_epochs=epochs) for epochs in range(1, 10)]
    first_rise = next(index for index in range(8) if errors[index + 1] >= errors[index])
    assert after(local_epochs=9, patience=1) == errors[first_rise]
