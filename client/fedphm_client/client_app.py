"""The Flower ClientApp. `app` is the one that stock Flower loads."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

from flwr.app import Context, Error, Message
from flwr.clientapp import ClientApp

from fedphm.errors import RefusalCode, RefusalError, is_expected, message_of
from fedphm.logs import configure_logging
from fedphm.protocol.messages import Reply, Request
from fedphm.types import Arrays
from fedphm_client import ledger
from fedphm_client.config import read_node_config
from fedphm_client.flower import payload
from fedphm_client.secagg import masked_arrays, secure_stage, take_part
from fedphm_client.worker import Worker

log = logging.getLogger(__name__)


def make_app(worker_for: Callable[[Context], Worker]) -> ClientApp:
    client_app = ClientApp()

    def handle(message: Message, context: Context) -> Message:
        return _respond(worker_for(context), message, context)

    for register in (client_app.query, client_app.train, client_app.evaluate):
        register()(handle)
    return client_app


def _respond(worker: Worker, message: Message, context: Context) -> Message:
    """The one way out of the node: nothing is returned that the ledger does not hold."""
    stage = secure_stage(message.content)
    about: dict[str, object] = {"round": None}
    arrays: Arrays = {}

    def answer(request: Request, *, masked: bool) -> Reply:
        about.update(run=request.run, round=request.round, answers=request.query or request.kind)
        return worker.answer(request, masked=masked)

    try:
        if stage:
            group = message.metadata.group_id
            about["round"] = int(group) if group.isdecimal() else None
            reply = take_part(message, context, partial(answer, masked=True))
            kind, arrays = f"secure-{stage}", masked_arrays(reply.content)
        else:
            plain = answer(Request.from_content(message.content), masked=False)
            kind, arrays, reply = (
                plain.kind,
                plain.arrays,
                Message(plain.to_content(), reply_to=message),
            )
    except Exception as error:
        kind, reply = "refusal", Message(_safe_error(error), reply_to=message)
        about["reason"] = reply.error.reason
    ledger.record(worker.node.folder, kind, payload(reply), arrays, **about)
    return reply


def _safe_error(error: Exception) -> Error:
    """Log the whole error, and return only what may leave: any message might quote the data."""
    if isinstance(error, RefusalError):
        log.warning("this node declines: %s", error)
        return Error(error.code, error.reason)
    is_a_bug = not is_expected(error)
    log.error("cannot answer the server: %s", message_of(error), exc_info=is_a_bug)
    return Error(RefusalCode.FAILED, "it failed, and its own log says why")


def _worker_from_node_config(context: Context) -> Worker:
    configure_logging()
    return Worker(partial(read_node_config, Path(str(context.node_config["config"]))))


app = make_app(_worker_from_node_config)
