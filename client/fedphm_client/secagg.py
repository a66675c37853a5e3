"""The node's side of secure aggregation: Flower's SecAgg+ mod, behind the checks that it lacks."""

from collections.abc import Callable
from typing import cast

from flwr.app import ConfigRecord, Context, Message, RecordDict
from flwr.client.mod import secaggplus_mod
from flwr.common import Code, FitRes, Status, bytes_to_ndarray, ndarrays_to_parameters

from fedphm.config import FEWEST_SECURE_NODES
from fedphm.errors import RefusalCode, RefusalError
from fedphm.protocol import fixed_point
from fedphm.protocol.messages import RECORD, Reply, Request
from fedphm.types import Arrays
from fedphm_client.flower import SECAGG_RECORD, SecAggKey, SecAggStage, fit_config, fit_content


def secure_stage(content: RecordDict) -> str | None:
    """The step of the protocol that a message asks for, if it is part of one."""
    record = content.config_records.get(SECAGG_RECORD)
    return None if record is None else str(record.get(SecAggKey.STAGE))


def take_part(message: Message, context: Context, answer: Callable[[Request], Reply]) -> Message:
    _check_terms(message.content.config_records[SECAGG_RECORD])

    def answer_in_digits(inner: Message, _: Context) -> Message:
        request = Request.from_bytes(fit_config(inner.content).get(RECORD))
        vector = fixed_point.encode(answer(request).arrays, request.expects)
        result = FitRes(Status(Code.OK, ""), ndarrays_to_parameters([vector]), 1, {})
        return Message(fit_content(result), reply_to=inner)

    return secaggplus_mod(message, context, answer_in_digits)


def masked_arrays(content: RecordDict) -> Arrays:
    vectors = content.config_records[SECAGG_RECORD].get(SecAggKey.MASKED_PARAMETERS)
    return {"masked": bytes_to_ndarray(cast(list[bytes], vectors)[-1])} if vectors else {}


def _check_terms(terms: ConfigRecord) -> None:
    stage = terms[SecAggKey.STAGE]
    if stage == SecAggStage.SETUP:
        threshold = cast(int, terms[SecAggKey.THRESHOLD])
        shares = cast(int, terms[SecAggKey.SHARE_NUMBER])
        if threshold < FEWEST_SECURE_NODES or 2 * threshold <= shares:
            raise _unsafe("lets too few nodes lift a mask")
        keys = SecAggKey.CLIPPING_RANGE, SecAggKey.TARGET_RANGE, SecAggKey.MOD_RANGE
        ranges = fixed_point.CLIPPING_RANGE, fixed_point.QUANTIZATION_RANGE, fixed_point.MODULUS
        if tuple(terms[key] for key in keys) != ranges or terms[SecAggKey.MAX_WEIGHT] != 1:
            raise _unsafe("would clip or round the sums")
    elif stage == SecAggStage.UNMASK:
        active = cast(list[int], terms[SecAggKey.ACTIVE_NODE_ID_LIST])
        dead = cast(list[int], terms[SecAggKey.DEAD_NODE_ID_LIST])
        if len({*active, *dead}) < len(active) + len(dead):
            raise _unsafe("asks for both secrets of one node")


def _unsafe(what: str) -> RefusalError:
    return RefusalError(RefusalCode.POLICY, f"the server's secure aggregation {what}")
