"""A coordinator and its airlines as separate commands, set up as their people would."""

import tomllib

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

    def models(self, name):
        """The content of each model that a node holds, by its run."""
        files = (self.folder / f"{name}.node/runs").glob("*/model.safetensors")
        return {file.parent.name: file.read_bytes() for file in files}

    def give(self, name, frame):
        """Invite a node with a file of its own, and return that file."""
        self.start("invite", "home", name).succeeds()
        frame.to_csv(file := self.folder / f"{name}.csv", index=False)
        self.edit(name, data={"path": str(file)})
        return file
