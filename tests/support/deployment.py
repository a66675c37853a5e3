"""A coordinator and its airlines as separate commands, set up as their people would."""

import asyncio
import threading
import time
import tomllib
from contextlib import suppress

import tomli_w

from harness import free_port, rounds, until

NAMES = ("alpha", "bravo", "charlie")


class Deployment:
    def __init__(self, start, folder, data):
        self.start, self.folder, self.data = start, folder, data
        self.port = free_port()
        self.run = folder / "run"
        start("init", "home", "--host", "127.0.0.1", "--port", self.port).succeeds()
        self.first_options = self.run_options()
        # The quickest run, and the one whose single replies a test can see.
        self.run_options(model="mlp", secure_aggregation=False)

    def run_options(self, **table):
        """Replace the [run] table of server.toml, and return what it was."""
        file = self.folder / "home/server.toml"
        settings = tomllib.loads(file.read_text())
        file.write_text(tomli_w.dumps(settings | {"run": table}))
        return settings["run"]

    def invite(self, *names, of=4, options=()):
        for name in names:
            index = len(list(self.folder.glob("*.toml"))) % of
            self.start("invite", "home", name, "--out", f"{name}.toml", *options).succeeds()
            self.edit(name, data={"path": str(self.data), "share": {"index": index, "of": of}})

    def config(self, name):
        return tomllib.loads((self.folder / f"{name}.toml").read_text())

    def edit(self, name, **tables):
        config = self.config(name)
        config |= {key: config.get(key, {}) | table for key, table in tables.items()}
        (self.folder / f"{name}.toml").write_text(tomli_w.dumps(config))

    def server(self, *options, out="run", **settings):
        return self.start("server", "home", "--out", out, "--local-epochs", 1, *options, **settings)

    def node(self, name, *options, **settings):
        return self.start("node", f"{name}.toml", *options, **settings)

    def nodes(self, *names):
        return [self.node(name) for name in names]

    def states(self):
        return dict(
            line.split() for line in self.start("nodes", "home").succeeds().out.splitlines()
        )

    def reaches(self, round_number):
        until(lambda: len(rounds(self.run)) >= round_number, f"round {round_number}")


class Relay:
    """Stands for a long link on loopback: it delays bytes each way, or while `cut` drops them."""

    def __init__(self, target, delay=0.0):
        self.port, self.cut = free_port(), False
        self._target, self._delay = target, delay

    def __enter__(self):
        ready = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=(self._serve(ready),), daemon=True)
        self._thread.start()
        assert ready.wait(30)
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join(30)

    async def _serve(self, ready):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._join, "127.0.0.1", self.port)
        ready.set()
        await self._stop.wait()
        server.close()

    async def _join(self, reader, writer):
        with suppress(OSError, asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target)
            await asyncio.gather(self._carry(reader, far_writer), self._carry(far_reader, writer))
        writer.close()

    async def _carry(self, reader, writer):
        queue = asyncio.Queue()

        async def deliver():
            while True:
                due, data = await queue.get()
                await asyncio.sleep(due - time.monotonic())
                if not data:
                    return writer.close()
                writer.write(data)

        delivering = asyncio.create_task(deliver())
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                if not self.cut:
                    queue.put_nowait((time.monotonic() + self._delay, data))
        queue.put_nowait((time.monotonic() + self._delay, b""))
        await delivering
