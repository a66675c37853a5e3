"""Running the ServerApp behind the gateway: for one job, or on a schedule."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from fedphm.io.listener import allow_many_connections, serving
from fedphm.views.site import Site
from fedphm_server.dashboard.live import showing_dashboard
from fedphm_server.hosting.flower import Link
from fedphm_server.hosting.gateway import Gateway
from fedphm_server.hosting.home import Home
from fedphm_server.job import Job, SupersededError
from fedphm_server.schedule import Plan, Schedule
from fedphm_server.server_app import make_app
from fedphm_server.service import Service


def host(job: Job, home: Home, sock: socket.socket, dashboard: Site | None) -> None:
    """`dashboard` is where to serve the live page, if anywhere."""
    service = Service(job)
    with _hosting(service, home, sock, dashboard) as link:
        _run(service, home, link, job)


def host_schedule(
    service: Service, plan: Plan, home: Home, sock: socket.socket, dashboard: Site | None
) -> None:
    with _hosting(service, home, sock, dashboard) as link:
        Schedule(service, plan, link, partial(_run, service, home, link)).keep()


@contextmanager
def _hosting(
    service: Service, home: Home, sock: socket.socket, dashboard: Site | None
) -> Iterator[Link]:
    home.check_ready()
    allow_many_connections()
    link = Link()
    gateway = Gateway(home, link)
    with (
        home.serving(),
        serving(
            gateway.app,
            sock,
            alongside=gateway.keep_current,
            before_stop=gateway.release_polls,
            ssl_certfile=home.certificate,
            ssl_keyfile=home.key,
        ),
        showing_dashboard(service, dashboard, partial(_roster, home, link), home.settings),
    ):
        yield link


def _run(service: Service, home: Home, link: Link, job: Job) -> None:
    home.warn_of_expiry()
    while True:
        service.job = job
        try:
            return make_app(lambda _: job)(link, link.context)  # noqa: B023
        except SupersededError as superseded:
            job = superseded.job


def _roster(home: Home, link: Link) -> dict[str, str]:
    return home.membership.states(online={node.name for node in link.get_nodes()})
