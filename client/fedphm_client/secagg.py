"""The node's side of secure aggregation: Flower's SecAgg+ mod, behind the checks that it lacks."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from copy import copy
from typing import cast

from flwr.app import ConfigRecord, Context, Message, RecordDict
from flwr.client.mod import secaggplus_mod
from flwr.common import Code, FitRes, Status, bytes_to_ndarray, ndarrays_to_parameters

from fedphm.config import FEWEST_SECURE_NODES
from fedphm.errors import RefusalCode, RefusalError
from fedphm.protocol import fixed_point
from fedphm.protocol.messages import NEXT_KEYS, Reply, Request
from fedphm.types import Arrays
from fedphm_client.flower import SECAGG_RECORD, SECAGG_STATE, SecAggKey, SecAggStage, fit_content


def secure_stage(content: RecordDict) -> str | None:
    """The step of the protocol that a message asks for, if it is part of one."""
    records = content.config_records
    record = records.get(SECAGG_RECORD, records.get(NEXT_KEYS))
    return None if record is None else str(record.get(SecAggKey.STAGE))


def take_part(message: Message, context: Context, answer: Callable[[Request], Reply]) -> Message:
    """A message may hold a stage of this sum, a stage of making the next one's keys, or both."""
    asked, state, content = message.content.config_records, context.state, RecordDict()

    def answer_in_digits(inner: Message, _: Context) -> Message:
        request = Request.from_content(message.content)
        vector = fixed_point.encode(answer(request).arrays, request.expects)
        result = FitRes(Status(Code.OK, ""), ndarrays_to_parameters([vector]), 1, {})
        return Message(fit_content(result), reply_to=inner)

    def run_stage(name: str, stages: tuple[str, str]) -> RecordDict:
        """Flower's mod, on the record of that name and the state that goes with it."""
        if asked[name][SecAggKey.STAGE] not in stages:
            raise _unsafe("takes its steps out of order")
        _check_terms(asked[name])
        stage = copy(message)
        stage.content = RecordDict({SECAGG_RECORD: asked[name]})
        own = RecordDict({SECAGG_STATE: state.pop(name, ConfigRecord())})
        reply = secaggplus_mod(stage, Context(0, 0, {}, own, {}), answer_in_digits)
        state[name] = own[SECAGG_STATE]
        return reply.content

    if SECAGG_RECORD in asked:
        if asked[SECAGG_RECORD][SecAggKey.STAGE] == SecAggStage.COLLECT_MASKED_VECTORS:
            state[SECAGG_RECORD] = state.pop(NEXT_KEYS)  # moved, so that keys mask one sum only
        content = run_stage(SECAGG_RECORD, (SecAggStage.COLLECT_MASKED_VECTORS, SecAggStage.UNMASK))
    if NEXT_KEYS in asked:
        # Trouble with the next keys must not cost this sum. The server then asks for them alone.
        with suppress(Exception) if content else nullcontext():
            keys = run_stage(NEXT_KEYS, (SecAggStage.SETUP, SecAggStage.SHARE_KEYS))
            content[NEXT_KEYS] = keys[SECAGG_RECORD]
    return Message(content, reply_to=message)


def masked_arrays(content: RecordDict) -> Arrays:
    record = content.config_records.get(SECAGG_RECORD, ConfigRecord())
    vectors = record.get(SecAggKey.MASKED_PARAMETERS)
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
