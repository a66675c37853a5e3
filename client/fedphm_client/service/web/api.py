"""The JSON API. Every route only reads."""

import asyncio
from typing import Annotated, Any, Literal

import pandas as pd
from fastapi import APIRouter, Depends, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response
from pydantic_core import to_json

from fedphm.errors import ConfigError
from fedphm.gear.model import TrainedGearModel
from fedphm.rul.model import TrainedRulModel
from fedphm.rul.models.distribution import COVERAGE
from fedphm.rul.operations.urgency import Status
from fedphm.source import Source
from fedphm_client.service import schema
from fedphm_client.service.history import History
from fedphm_client.service.outlook import Order, Outlook, as_records
from fedphm_client.service.schedule import schedule
from fedphm_client.service.trust import describe_node
from fedphm_client.service.watcher import Edition, Watcher
from fedphm_client.service.web import uploads

PATIENCE = 120
"""Seconds that a request waits for what is still being worked out."""

Within = Annotated[
    list[Annotated[float, Query(gt=0, allow_inf_nan=False)]] | None,
    Query(max_length=20, description="Horizons of risk (default: a quarter of the model's reach)."),
]
Coverage = Annotated[float, Query(gt=0, lt=1, description="Of `rul_low` to `rul_high`.")]
Search = Annotated[str, Query(max_length=200, description="Words in the id, notes or drivers.")]
Span = Annotated[float | None, Query(ge=0, le=1e9)]

_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": schema.Problem, "description": meaning}
    for status, meaning in {
        401: "No token, or a wrong one.",
        404: "No such engine, or not for this kind of model.",
        413: f"The request is over {uploads.MAX_BYTES // 1_000_000} MB.",
        422: "A parameter or the data is wrong.",
        503: "There is no model or no readable data yet.",
    }.items()
}
_FILE = {"schema": {"type": "string", "format": "binary"}}
_BODY = {
    "required": True,
    "content": {
        "application/json": {"schema": uploads.Upload.model_json_schema()},
        "text/csv": {"schema": {"type": "string"}},
        "application/octet-stream": _FILE,
    },
}

router = APIRouter(prefix="/api", responses=_PROBLEMS)


def _watcher(request: Request) -> Watcher:
    watcher: Watcher = request.app.state.watcher
    return watcher


Watching = Annotated[Watcher, Depends(_watcher)]


def edition_of(watcher: Watcher, patience: float = PATIENCE) -> Edition:
    watcher.tried.wait(patience)
    if not (edition := watcher.edition):
        raise _not_ready(watcher)
    return edition


def outlook_of(edition: Edition) -> Outlook:
    if not isinstance(edition.results, Outlook):
        raise HTTPException(404, "a gear model has no engines; its grades are at /api/recordings")
    return edition.results


def engine_of(outlook: Outlook, unit: str, table: pd.DataFrame) -> dict[str, Any]:
    if (at := outlook.position.get(unit)) is None:
        raise HTTPException(404, f"there is no engine {unit[:80]}; one id is {outlook.units[0]}")
    return as_records(table.iloc[[at]])[0]


@router.get("/engines", response_model=schema.Engines)
def engines(
    watcher: Watching,
    within: Within = None,
    coverage: Coverage = COVERAGE,
    search: Search = "",
    status: Status | None = None,
    sort: Order = "urgency",
) -> Response:
    """Every engine's forecast at its latest cycle, the most pressing first."""
    outlook = outlook_of(edition := edition_of(watcher))
    within = within or [outlook.within]
    table = outlook.ordered(outlook.found(outlook.engines(within, coverage), search, status), sort)
    return _answer(watcher, edition, within=within, engines=as_records(table))


@router.get("/engines/{unit:path}", response_model=schema.EngineDetail)
def engine(
    watcher: Watching, unit: str, within: Within = None, coverage: Coverage = COVERAGE
) -> Response:
    """One engine, with its past forecasts, its events, its chance of lasting and its sensors."""
    outlook = outlook_of(edition := edition_of(watcher))
    latest = engine_of(outlook, unit, outlook.engines(within or [outlook.within], coverage))
    past = History(outlook, unit)
    parts = {"events": past.events, "survival": past.survival(), "sensors": past.sensors()}
    return _answer(watcher, edition, **latest, history=past.points(), **parts)


@router.get("/plan", response_model=schema.Plan)
def plan(
    watcher: Watching,
    period: Span = None,
    counted_in: Literal["cycles", "days"] | None = None,
    turnaround: Span = None,
) -> Response:
    """Expected removals by period, and the spares that cover them.

    `turnaround` is how long a removed engine takes to become a spare. Without it, none does.
    """
    outlook = outlook_of(edition := edition_of(watcher))
    return _answer(watcher, edition, **dict(schedule(outlook, period, counted_in, turnaround)))


@router.get("/trust", response_model=schema.Trust)
def trust(watcher: Watching) -> Response:
    """The data check, the back-test, and the node's models, state and ledger."""
    edition, node = edition_of(watcher), watcher.inputs.node
    review = watcher.review(edition, PATIENCE)
    return _answer(watcher, edition, node=node and describe_node(node), review=review)


@router.get("/recordings", response_model=schema.Recordings)
def recordings(watcher: Watching) -> Response:
    """A gear model's grade for each recording in the data."""
    if isinstance(grades := (edition := edition_of(watcher)).results, Outlook):
        raise HTTPException(404, "this model grades no recordings; see /api/engines")
    return _answer(watcher, edition, recordings=as_records(grades))


@router.post(
    "/predict",
    response_model=schema.Forecasts | schema.Grades,
    openapi_extra={"requestBody": _BODY},
)
async def predict(
    request: Request,
    watcher: Watching,
    within: Within = None,
    coverage: Coverage = COVERAGE,
    speed: Span = None,
    torque: Span = None,
) -> Response:
    """Forecasts or grades for the data in the request, which is not kept.

    The body is a table in any format that `fedphm predict` reads, or JSON. For a gear model it may
    also be one recording, with its `speed` and `torque`.
    """

    def answer(body: bytes) -> Response:
        if not watcher.model:
            watcher.tried.wait(PATIENCE)
        if not watcher.model:
            raise _not_ready(watcher)
        trained, name = watcher.model
        if isinstance(trained, TrainedGearModel):
            grades = _grade(trained, body, watcher.inputs.source, speed, torque)
            return _json(model=name, recordings=as_records(grades))
        assert isinstance(trained, TrainedRulModel)
        trained.check_terms(within or [], coverage)
        with uploads.uploaded(body, watcher.inputs.source) as source:
            outlook = Outlook(trained, trained.open(source))
        table = outlook.engines(horizons := within or [outlook.within], coverage)
        return _json(model=name, within=horizons, engines=as_records(table))

    body = await uploads.read_body(request)
    one_at_a_time: asyncio.Lock = request.app.state.predicting  # which bounds the memory
    async with one_at_a_time:
        return await run_in_threadpool(answer, body)


def _grade(
    trained: TrainedGearModel, body: bytes, like: Source, speed: float | None, torque: float | None
) -> pd.DataFrame:
    conditions, config = None, trained.config
    if speed is not None and torque is not None:
        conditions = {config.speed_column: speed, config.torque_column: torque}
    elif speed is not None or torque is not None:
        raise ConfigError("give a recording both its speed and its torque")
    with uploads.uploaded(body, like, conditions) as source:
        if not conditions:
            uploads.check_names_no_file(source)
        return trained.grade(source)


def _not_ready(watcher: Watcher) -> HTTPException:
    return HTTPException(503, watcher.fault or "the data is being read", {"Retry-After": "5"})


def _answer(watcher: Watcher, edition: Edition, **content: object) -> Response:
    return _json(model=edition.name, read_at=watcher.read_at, fault=watcher.fault, **content)


def _json(**content: object) -> Response:
    """Not validated against its schema, which would take longer than all the rest."""
    return Response(to_json(content, inf_nan_mode="null"), media_type="application/json")
