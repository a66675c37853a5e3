"""Ways for a real process to go wrong. Each runs in that process, before the command starts."""

import copy
import ctypes
import itertools
import os
import signal
import sys
import time
from datetime import timedelta
from pathlib import Path

import numpy as np

from fedphm_client.worker import Worker


def _around_answers(wrapper):
    honest = Worker.answer
    Worker.answer = lambda self, request, masked: wrapper(
        request, lambda: honest(self, request, masked=masked)
    )


def hold(round_number, gate):
    """Stay in that round's training until the file `gate` exists."""

    def wrapper(request, answer):
        if request.kind == "train" and request.round == round_number:
            print("holding", file=sys.stderr, flush=True)
            while not Path(gate).exists():
                time.sleep(0.02)
        return answer()

    _around_answers(wrapper)


def dawdle(seconds):
    def wrapper(request, answer):
        time.sleep(seconds if request.kind == "train" else 0)
        return answer()

    _around_answers(wrapper)


def read_slowly(seconds):
    from fedphm.task import Task

    honest = Task.read
    Task.read = lambda *arguments, **named: time.sleep(seconds) or honest(*arguments, **named)


def _first(reply):
    return next(name for name in ("update", "at_risk", "deviations") if name in reply.arrays)


def _count(reply):
    return "rows" if "rows" in reply.arrays else "count"


SPOILERS = {
    "nan": lambda r: {_first(r): r.arrays[_first(r)] * np.nan},
    "infinity": lambda r: {_first(r): r.arrays[_first(r)] + np.inf},
    "shape": lambda r: {_first(r): r.arrays[_first(r)].ravel()[:1]},
    "keys": lambda r: {"surprise": np.zeros(1)},
    "count": lambda r: {_count(r): np.asarray(r.arrays[_count(r)] + 1e12)},
    "negative": lambda r: {_count(r): np.asarray(-r.arrays[_count(r)] - 1)},
    "enormous": lambda r: {_first(r): np.full_like(r.arrays[_first(r)], 1000)},
    "hundredfold": lambda r: {"update": 100 * r.arrays["update"]},
    "longer": lambda r: {"update": 2 * r.arrays["update"]},
}


def spoil(kind, ways, names=None):
    """Spoil replies of that kind after the node's own check, in each of `ways` by turns."""
    count = 0

    def wrapper(request, answer):
        nonlocal count
        reply = answer()
        if request.kind != kind or (names and reply.name not in names):
            return reply
        way, count = ways[count % len(ways)], count + 1
        if way == "old":
            return reply.model_copy(update={"round": abs(reply.round - 1)})
        return reply.model_copy(update={"arrays": reply.arrays | SPOILERS[way](reply)})

    _around_answers(wrapper)


def scale_updates(factor, names=None):
    """Have training itself go wrong, on nodes that then declare and clip as they should."""
    from fedphm_client import worker

    honest = worker.train_round

    def train_round(model, examples, weights, *, name, round_number):
        trained = honest(model, examples, weights, name=name, round_number=round_number)
        return trained if names and name not in names else weights + factor * (trained - weights)

    worker.train_round = train_round


def wrong_labels(names):
    """Have those nodes believe that wear runs backwards: new engines fail, and worn ones last."""
    from fedphm_client import worker

    honest = worker.train_round

    def train_round(task, examples, *rest, name, round_number):
        if name in names:
            examples, draw = copy.copy(examples), examples.draw

            def draw_backwards(rng):
                inputs, targets = draw(rng)
                targets, labels = targets.copy(), targets[:, 0]
                targets[:, 0] = labels.max() + labels.min() - labels
                return inputs, targets

            examples.draw = draw_backwards
        return honest(task, examples, *rest, name=name, round_number=round_number)

    worker.train_round = train_round


def crash_with(text):
    def wrapper(request, answer):
        if request.kind == "train":
            raise ValueError(text)
        return answer()

    _around_answers(wrapper)


def _die():
    time.sleep(0.05)  # for the next poll to open, so that the server notices in 2 s and not in 10
    os.kill(os.getpid(), signal.SIGKILL)


def die_at_secure_stage(stage, round_number):
    from fedphm_client import client_app

    honest = client_app.take_part

    def take_part(message, *rest):
        here = client_app.secure_stage(message.content), message.metadata.group_id
        if here == (stage, str(round_number)):
            _die()
        return honest(message, *rest)

    client_app.take_part = take_part


def die_at_message(number):
    """Be killed on receiving the nth message, whatever it asks."""
    from fedphm_client import client_app

    honest, count = client_app._respond, itertools.count(1)
    client_app._respond = lambda *given: _die() if next(count) == number else honest(*given)


def die_at_exchange(number):
    """Be killed when the replies of the nth exchange are in. Prints each one's number."""
    from fedphm_server.hosting.flower import Link

    honest, count = Link.send_and_receive, itertools.count(1)

    def send_and_receive(*given, **named):
        replies = honest(*given, **named)
        print(this := next(count), flush=True)
        return _die() if this == number else replies

    Link.send_and_receive = send_and_receive


def skip_report():
    """It takes longer than a tiny run."""
    from fedphm_server import server_app

    server_app.write_report = lambda job: None


def pad(kind, size):
    """Make a run's messages of that kind heavier, both ways, as a larger model would."""
    from fedphm.protocol.messages import Reply, Request

    for envelope in (Request, Reply):

        def to_content(self, honest=envelope.to_content):
            content = honest(self)
            content["fedphm"]["padding"] = bytes(size * (self.kind == kind))
            return content

        envelope.to_content = to_content


def record_plain_replies(folder):
    """Save what the node computes, before any mask."""

    def wrapper(request, answer):
        reply = answer()
        (Path(folder) / f"{os.getpid()}-{time.monotonic_ns()}").write_bytes(reply.to_bytes())
        return reply

    _around_answers(wrapper)


def record_received(folder):
    """Save the body of every request that the server reads."""
    from fedphm_server.hosting import gateway

    honest = gateway._body

    async def body(request, *limits):
        content = await honest(request, *limits)
        name = f"{time.monotonic_ns()}-{request.url.path.rpartition('/')[2]}"
        (Path(folder) / name).write_bytes(content)
        return content

    gateway._body = body


def die_while_writing(name, occurrence):
    """Be killed when a file of that name has been written for the nth time, but only by half."""
    honest, count = os.fsync, 0

    def fsync(descriptor):
        nonlocal count
        count += name in Path(f"/proc/self/fd/{descriptor}").resolve().name
        if count == occurrence:
            os.ftruncate(descriptor, os.fstat(descriptor).st_size - 40)
            os.kill(os.getpid(), signal.SIGKILL)
        honest(descriptor)

    os.fsync = fsync


def skew_clock(seconds):
    from flwr.supernode import node_auth_http_interceptor as signer

    honest = signer.now
    signer.now = lambda: honest() + timedelta(seconds=seconds)


def other_version():
    from fedphm_client import connection_errors, flower

    connection_errors.__version__ = flower.__version__ = "0.0.1"


def enter_namespace(name):
    with Path("/run/netns", name).open() as namespace:
        assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0


def in_turn(*faults):
    for fault in faults:
        fault()


def add_models():
    """As if the files of `added_models/` had been put beside the other remaining-life models."""
    from fedphm.rul import models

    models.__path__.append(str(Path(__file__).with_name("added_models")))
