"""Running one job's ServerApp behind the gateway."""

import logging
import socket
from datetime import timedelta
from functools import partial

from fedphm.io.listener import serving
from fedphm.views.site import Site
from fedphm_server.dashboard.live import showing_dashboard
from fedphm_server.hosting.certificates import time_left
from fedphm_server.hosting.flower import Link
from fedphm_server.hosting.gateway import Gateway
from fedphm_server.hosting.home import Home
from fedphm_server.job import Job
from fedphm_server.server_app import make_app

log = logging.getLogger(__name__)


def host(job: Job, home: Home, sock: socket.socket, dashboard: Site | None) -> None:
    """`dashboard` is where to serve the live page, if anywhere."""
    home.check_certificate()
    if (left := time_left(home.certificate)) < timedelta(days=30):
        log.warning("%s expires in %d days; see `fedphm renew`", home.certificate, left.days)
    home.membership.current()  # a damaged file is reported here, and not to the first node
    link = Link()
    gateway = Gateway(home, link, job.task.config.round_timeout)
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
        showing_dashboard(job, dashboard, partial(_roster, home, link), home.settings),
    ):
        make_app(lambda _: job)(link, link.context)


def _roster(home: Home, link: Link) -> dict[str, str]:
    members = home.membership.current().members
    states = {name: member.state for name, member in members.items()}
    return states | {node.name: "online" for node in link.get_nodes()}
