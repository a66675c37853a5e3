"""A long-lived node: one process that runs only its own ClientApp, never code that it is sent."""

import logging

from flwr.app import Context, RecordDict

from fedphm.errors import DataError, FederationError, RefusalCode, WrongKindError
from fedphm.io.atomic import exclusive
from fedphm.registry import load_task, parse_config
from fedphm_client.client_app import make_app
from fedphm_client.config import NodeConfig
from fedphm_client.connection import Connection
from fedphm_client.snapshot import in_a_run
from fedphm_client.worker import Worker

log = logging.getLogger(__name__)


def check_data(node: NodeConfig) -> None:
    """Raise unless the data looks usable for one of the tasks that the policy allows."""
    node.data.check_exists()
    complaints = []
    for name in node.policy.tasks:
        try:
            return load_task(parse_config({"task": name})).inspect(node.data)
        except WrongKindError as error:
            complaints.append(f"for {name}: {error}" if len(node.policy.tasks) > 1 else str(error))
    raise DataError("; ".join(complaints))


def check_start(node: NodeConfig) -> None:
    """A node in the middle of a run has its snapshot, and is owed the model whatever its data."""
    try:
        check_data(node)
    except (DataError, OSError) as error:
        if not in_a_run(node.folder):
            raise
        log.warning(
            "going on with the run that this node is in, but mend before the next: %s", error
        )


def serve(worker: Worker, *, once: bool, wait: float) -> None:
    """Take part in run after run, or with `once` until the node holds a model."""
    node = worker.node
    # A node that stays may suit the next run, but not with readings that fit no one else's.
    final = set(RefusalCode) - {RefusalCode.FAILED} if once else {RefusalCode.MISFIT}
    node.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    app, context = make_app(lambda _: worker), Context(0, 0, {}, RecordDict(), {})
    with exclusive(
        node.folder / "node.lock", f"a node is running from {node.folder} already", wait=1
    ):
        connection = Connection(node, wait, worker.state)
        connection.open()
        try:
            while not (once and worker.ended):
                reply = app(connection.receive(), context)
                connection.send(reply)
                if reply.has_error() and reply.error.code in final:
                    connection.flush()
                    raise FederationError(f"{node.name} left the run: {reply.error.reason}")
            connection.flush()
        finally:
            connection.close(take_leave=not (once and worker.ended))
    if worker.ended == "abandon":
        raise FederationError("the run ended without a model; the operator can say why")
