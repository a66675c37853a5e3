"""A node's models as `fedphm models` and the pages list them."""

from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, Field

from fedphm.errors import FedphmError
from fedphm.io.model_file import ModelFile
from fedphm.registry import load_task, recorded_config
from fedphm.views.text import markdown_table, printable
from fedphm_client.config import NodeConfig
from fedphm_client.deliveries import Verdict, delivered_runs, model_path, read_choice, trained_at


class Listed(BaseModel):
    run: str
    date: datetime
    name: str = Field("damaged", description="The kind of model, such as trend.")
    nodes: int | None = None
    simulated: bool = False
    figures: dict[str, float] = Field({}, description="The federation's, at the end of the run.")
    verdict: Verdict | None = None
    in_use: bool = False
    pinned: bool = False

    @property
    def standing(self) -> str:
        verdict = "accepted" if self.verdict and self.verdict.accepted else "rejected"
        use = ", in use (pinned)" if self.pinned else ", in use" * self.in_use
        return (verdict if self.verdict else "no verdict") + use


def describe(path: Path, run: str) -> Listed:
    listed = Listed(run=run, date=trained_at(path))
    try:
        file = ModelFile.read(path)
        task = load_task(recorded_config(file.options, path))
    except FedphmError:
        return listed
    made = file.provenance
    figures = task.captions.headline(made.validation, made.test)
    about = {"name": task.config.model, "nodes": made.nodes, "simulated": made.simulated}
    return listed.model_copy(update=about | {"figures": figures})


def list_models(node: NodeConfig) -> list[Listed]:
    """Oldest first."""
    choice = read_choice(node)
    return [
        describe(model_path(node, run), run).model_copy(
            update={
                "verdict": choice.verdicts.get(run),
                "in_use": run == choice.in_use,
                "pinned": run == choice.pinned,
            }
        )
        for run in delivered_runs(node)
    ]


def models_text(models: list[Listed]) -> str:
    if not models:
        return "This node holds no model yet; it gets one at the end of its first run."
    labels = list(dict.fromkeys(label for each in models for label in each.figures))
    rows = [
        [
            each.run,
            f"{each.date:%Y-%m-%d %H:%M}",
            each.name + " (SIMULATED)" * each.simulated,
            each.nodes,
            *map(each.figures.get, labels),
            each.standing,
        ]
        for each in models
    ]
    table = markdown_table(["run", "date (UTC)", "model", "nodes", *labels, "verdict"], rows)
    reasons = [printable(f"{each.run}: {each.verdict.reason}") for each in models if each.verdict]
    return "\n".join([table, "", *reasons])
