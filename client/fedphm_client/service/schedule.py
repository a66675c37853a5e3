"""A fleet's expected removals, laid out on the calendar or in cycles."""

from datetime import date, timedelta

import numpy as np

from fedphm.errors import ConfigError
from fedphm.rul.operations.planning import plan, shared_error
from fedphm.rul.operations.urgency import URGENT, round_number
from fedphm_client.service.outlook import Outlook
from fedphm_client.service.schema import PlannedPeriod, Schedule

MOST_PERIODS = 26
_USUAL_PERIODS = 13
_CALENDAR = (1, 7, 30, 91, 365)
_BUSY = 0.95  # the quantile of daily use whose engine sets how far a calendar reaches
_EPOCH = date(1970, 1, 1)


def has_calendar(outlook: Outlook) -> bool:
    return bool(np.isfinite(outlook.daily_use[~outlook.failed]).any())


def schedule(
    outlook: Outlook, period: float | None, counted_in: str | None, turnaround: float | None
) -> Schedule:
    """Each engine goes on from its last row, at its recent use or else at the fleet's."""
    model, flying = outlook.model, ~outlook.failed
    unit = counted_in or ("days" if has_calendar(outlook) else model.time_unit)
    use, start = np.ones(len(flying)), None
    if unit == "days" and has_calendar(outlook):
        known = np.isfinite(outlook.daily_use)
        use = np.where(known, outlook.daily_use, np.median(outlook.daily_use[known]))
        start = _EPOCH + timedelta(np.nanmax(outlook.days))
    elif unit != model.time_unit:
        raise ConfigError(f"these records cannot be planned in {unit}; plan in {model.time_unit}")

    reach = model.horizon / (np.quantile(use[flying], _BUSY) if flying.any() else 1)
    if period is None:
        suited = (days for days in _CALENDAR if start and 2 <= reach / days < _USUAL_PERIODS + 1)
        period = next(suited, round_number(reach / 10))
    if not 0 < period <= reach:
        raise ConfigError(
            f"a period of {period:g} {unit} cannot be planned: the model looks "
            f"{np.floor(reach):,.0f} {unit} ahead"
        )
    ends = period * np.arange(1, min(reach // period, MOST_PERIODS) + 1)
    risks = outlook.forecast.risk(np.minimum(ends[:, None] * use, model.horizon)) * flying
    back = None if turnaround is None else int(np.ceil(min(turnaround / period, MOST_PERIODS)))
    periods = plan(risks, shared_error(model), period / reach, back)

    soonest, falls_in = np.argsort(outlook.forecast.mean / use), (risks < URGENT).sum(axis=0)
    return Schedule(
        counted_in=unit,
        period=period,
        turnaround=turnaround,
        starts_on=start,
        periods=[
            PlannedPeriod(
                **dict(counts),
                ends=round(end, 6),
                ends_on=start and start + timedelta(end),
                due=[outlook.units[at] for at in soonest[falls_in[soonest] == number]],
            )
            for number, (end, counts) in enumerate(zip(ends, periods, strict=True))
        ],
    )
