"""Whether a newly delivered model may take over from the one in use."""

import math

from fedphm.errors import FedphmError
from fedphm.rul.model import TrainedRulModel
from fedphm.rul.operations.challenge import FEWEST_FAILURES, Challenge, challenge
from fedphm.rul.operations.replay import withholds
from fedphm.source import Source
from fedphm.task import TrainedModel
from fedphm_client.deliveries import Verdict

_TOLERATED = 0.1  # rise in the federation's error that is always put down to chance
_BY_CHANCE = 1.5  # and this much more, over the root of the failures that the error rests on
_UNCOUNTED = 25  # stands for those failures where a model does not count any
_SUSPECT = 1.25  # times the error in use, from which few engines are asked for a second opinion


def judge(new: TrainedModel, in_use: TrainedModel, data: Source) -> Verdict:
    if new.task.config.task != in_use.task.config.task:
        return Verdict(accepted=True, basis="none", reason="it is for another task")
    if not (isinstance(new, TrainedRulModel) and isinstance(in_use, TrainedRulModel)):
        return _by_federation(new, in_use, "this task has no test on a node's own data")
    try:
        found = challenge(new, in_use, data)
    except FedphmError as error:
        if (fits := _fits(new, data)) == _fits(in_use, data):
            return _by_federation(new, in_use, f"the data here cannot be used ({error})")
        which = "the model in use" if fits else "it"
        return Verdict(accepted=fits, basis="own", reason=f"{which} cannot read the data: {error}")
    if not found:
        few = f"fewer than {FEWEST_FAILURES} failures here were withheld from both, too few to tell"
        return _by_federation(new, in_use, few)

    reason = _figures(found, new.model.time_unit)
    if not withholds(in_use.model):
        reason += (
            "; the model in use cannot tell which engines it trained on, so its error is taken "
            "to be at least what its intervals expect"
        )
    if not found.worse and found.new > _SUSPECT * found.in_use:
        return _by_federation(new, in_use, f"{reason}, which may be chance")
    return Verdict(accepted=not found.worse, basis="own", reason=reason)


def _figures(found: Challenge, unit: str) -> str:
    return (
        f"RMSE {found.new:.1f} {unit} against {found.in_use:.1f} for the model in use, "
        f"on {found.engines:,} of this node's engines with {found.failures:,} failures"
    )


def _fits(trained: TrainedRulModel, data: Source) -> bool:
    try:
        trained.model.scale(trained.read_training(data))
    except FedphmError:
        return False
    return True


def _by_federation(new: TrainedModel, in_use: TrainedModel, why: str) -> Verdict:
    ours, theirs = new.provenance.validation, in_use.provenance.validation
    if not (ours and theirs):
        lacking = "the model in use" if ours else "it"
        reason = f"{why}, and {lacking} has no figures from the federation"
        return Verdict(accepted=bool(ours or not theirs), basis="none", reason=reason)

    if "rmse" in ours and "age_only_rmse" in theirs:
        name, errors = "RMSE", [each["rmse"] for each in (ours, theirs)]
        if ours["cap"] != theirs["cap"]:  # errors grow with the cap, and age's do so alike
            name = "RMSE as a share of age alone's"
            errors = [each["rmse"] / max(each["age_only_rmse"], 1e-9) for each in (ours, theirs)]
    else:
        name, errors = "error", [new.model.error(ours), in_use.model.error(theirs)]
    allowed = 1 + _TOLERATED + _BY_CHANCE / math.sqrt(min(map(_failures, (new, in_use))))
    return Verdict(
        accepted=errors[0] <= allowed * errors[1],
        basis="federation",
        reason=f"{why}, so the federation's figures decide: validation {name} {errors[0]:.3g} "
        f"against {errors[1]:.3g} for the model in use",
    )


def _failures(trained: TrainedModel) -> float:
    """Those that its validation rests on."""
    counted = trained.model.learned_from().get("failures")
    return max(1.0, counted * trained.model.withheld_share) if counted else _UNCOUNTED
