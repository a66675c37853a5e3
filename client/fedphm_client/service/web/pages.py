"""The pages. The server renders all of them, and their script only keeps them current."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlencode

import numpy as np
import pandas as pd
from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import HTMLResponse, Response
from pydantic import BeforeValidator

from fedphm.io.csv_export import csv_chunks
from fedphm.rul.operations import backtest_text
from fedphm.rul.operations.drivers import Driver, drivers_text, signed
from fedphm.rul.operations.planning import plan, shared_error
from fedphm.rul.operations.urgency import Status, round_number
from fedphm.views.pages import Pages
from fedphm_client.service.history import History
from fedphm_client.service.outlook import Order, Outlook, as_records
from fedphm_client.service.schedule import has_calendar, schedule
from fedphm_client.service.trust import describe_node
from fedphm_client.service.watcher import Edition, Watcher
from fedphm_client.service.web import charts, wording
from fedphm_client.service.web.api import Search, Watching, edition_of, engine_of, outlook_of

ROWS = 100
"""Of a table, on one page."""
_PATIENCE = 3  # seconds, after which a page shows that it is waiting

_BLANK = BeforeValidator(lambda text: text or None)  # as a form sends a field that is left empty
Number = Annotated[Annotated[float, Query(ge=0, le=1e9)] | None, _BLANK]
Shown = Annotated[Status | None, _BLANK]
PageNumber = Annotated[int, Query(ge=0)]

router = APIRouter()
_pages = Pages(__package__, signed=signed, **wording.FILTERS)


@dataclass(frozen=True)
class FleetView:
    """What the fleet's page was asked for, which its download follows."""

    within: Number = None
    search: Search = ""
    status: Shown = None
    sort: Order = "urgency"
    reverse: bool = False

    def of(self, outlook: Outlook) -> tuple[Self, pd.DataFrame, pd.DataFrame]:
        """With its horizon settled; all the engines; and those to show, in order."""
        within = outlook.within if self.within is None else self.within
        table = outlook.engines([within])
        found = outlook.found(table, self.search, self.status)
        return replace(self, within=within), table, outlook.ordered(found, self.sort, self.reverse)


Viewing = Annotated[FleetView, Depends()]


@router.get("/")
def fleet(request: Request, watcher: Watching, view: Viewing, page: PageNumber = 1) -> Response:
    edition = edition_of(watcher, _PATIENCE)
    if not isinstance(outlook := edition.results, Outlook):
        return _page(request, "grades.html", edition, **_paged(outlook, page))
    view, table, found = view.of(outlook)
    risks = table["risk"].to_numpy() * ~outlook.failed
    return _page(
        request,
        "fleet.html",
        edition,
        **_paged(found, page),
        view=view,
        counts=Counter(table["status"].tolist()),
        in_doubt=int(table["in_doubt"].sum()),
        removals=plan(risks[None], shared_error(outlook.model))[0].removals,
        latest=table["date"].max() if outlook.dated else None,
    )


@router.get("/fleet.csv")
def fleet_csv(watcher: Watching, view: Viewing, spreadsheet: bool = False) -> Response:
    _, _, table = view.of(outlook_of(edition := edition_of(watcher)))
    drivers = [drivers_text([Driver(**each) for each in of_one]) for of_one in table["drivers"]]
    table = table.drop(columns="risk").assign(drivers=drivers, model=edition.name.run)
    name = f"fleet-{watcher.read_at:%Y-%m-%d}.csv"
    return Response(
        b"".join(csv_chunks(table.astype({"silent_days": "Int64"}), spreadsheet=spreadsheet)),
        media_type="text/csv",
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


@router.get("/engine")
def engine(
    request: Request, watcher: Watching, unit: str, within: Number = None, sensor: str = ""
) -> Response:
    outlook = outlook_of(edition := edition_of(watcher, _PATIENCE))
    within, reach = outlook.within if within is None else within, outlook.model.horizon
    latest = engine_of(outlook, unit, outlook.engines([within]))
    past = History(outlook, unit)
    drawn = [each["sensor"] for each in latest["drivers"]] + [sensor] * (sensor in outlook.sensors)
    horizons = {
        within,
        np.floor(reach),
        *(round_number(reach * share) for share in (0.08, 0.25, 0.4, 0.6)),
    }
    return _page(
        request,
        "engine.html",
        edition,
        engine=latest,
        within=within,
        past=past,
        survival=past.survival(np.array(sorted(horizons))),
        sensor_charts={name: past.sensor_chart(name) for name in dict.fromkeys(drawn)},
    )


@router.get("/planning")
def planning(
    request: Request,
    watcher: Watching,
    period: Number = None,
    counted_in: Literal["cycles", "days"] | None = None,
    turnaround: Number = None,
) -> Response:
    outlook = outlook_of(edition := edition_of(watcher, _PATIENCE))
    found = schedule(outlook, period, counted_in, turnaround)
    return _page(
        request,
        "planning.html",
        edition,
        plan=found,
        period=period,
        charts=charts.of_plan(found),
        clocks=dict.fromkeys(["days"] * has_calendar(outlook) + [outlook.model.time_unit]),
        flying=int((~outlook.failed).sum()),
        in_doubt=int(outlook.engines([outlook.within])["in_doubt"].sum()),
    )


@router.get("/trust")
def trust(request: Request, watcher: Watching) -> Response:
    """It is there before the first model too, when the node's state is all there is to see."""
    watcher.tried.wait(_PATIENCE)
    edition, node = watcher.edition, watcher.inputs.node
    review = edition and watcher.review(edition, patience=0.1)
    return _page(
        request,
        "trust.html",
        edition,
        node=node and describe_node(node),
        review=review,
        words=backtest_text,
        charts=charts,
        waiting=bool(edition and not review),
    )


@router.get("/fleet.js")
def script() -> Response:
    return Response(_pages.render("fleet.js"), media_type="text/javascript")


def problem(request: Request, status: int, cause: str) -> Response:
    """Having no forecasts yet is a state of the page, which goes on to show them."""
    watcher: Watcher = request.app.state.watcher
    waiting = status == 503
    page = _page(request, "problem.html", watcher.edition, cause=cause, waiting=waiting)
    page.status_code = 200 if waiting and request.url.path != "/fleet.csv" else status
    return page


def sign_in() -> Response:
    return HTMLResponse(_pages.render("sign_in.html"))


def _paged(table: pd.DataFrame, page: int) -> dict[str, Any]:
    """Page 0 is all of them, for printing."""
    pages = max(1, -(-len(table) // ROWS))
    page = min(page, pages)
    rows = table.iloc[(page - 1) * ROWS : page * ROWS] if page else table
    first = max(0, page - 1) * ROWS + 1
    return {
        "rows": as_records(rows),
        "page": page,
        "pages": pages,
        "first": first,
        "found": len(table),
    }


def _page(request: Request, template: str, edition: Edition | None, **values: Any) -> Response:
    watcher: Watcher = request.app.state.watcher
    asked = dict(request.query_params)

    def link(path: str, keep: bool = False, **changes: object) -> str:
        """The horizon goes along to every page, and with `keep` all else that was asked."""
        kept = asked if keep else {"within": asked.get("within")}
        query = urlencode(
            {key: value for key, value in (kept | changes).items() if value not in (None, "")}
        )
        return f"./{path}?{query}" if query else f"./{path}"

    node, source = watcher.inputs.node, edition.source if edition else watcher.inputs.source
    results = edition.results if edition else None
    shared = {
        "link": link,
        "here": template.removesuffix(".html"),
        "owner": node and node.name,
        "watcher": watcher,
        "edition": edition,
        "model": edition and edition.name,
        "source": source,
        "simulated": source.simulated or bool(edition and edition.name.simulated),
        "behind": isinstance(results, Outlook) and results.days_behind(),
        "statuses": wording.STATUSES,
        "waiting": False,
    }
    return HTMLResponse(_pages.render(template, **shared | values))
