"""Lists the pages, and serves them until it is stopped."""

import asyncio
import logging
import os
import re
import signal
import threading
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application, HTTPError, RequestHandler, StaticFileHandler

from autograder.errors import UserError
from autograder.gradebook.decisions import account
from autograder.reports.terminal import say
from autograder.settings.course import Course
from autograder.web import access, marking, pages, similar
from autograder.web.address import Address
from autograder.web.base import HEADERS, Page, Site
from autograder.web.logins import Hub, Links
from autograder.web.steps import Steps
from autograder.workflow.watch import watch

log = logging.getLogger(__name__)

MAX_REQUEST_MB = 8
SECONDS_FOR_A_REQUEST = 60

_ASSIGNMENT = "assignments/([^/]+)"
_STUDENT = f"{_ASSIGNMENT}/students/([^/]+)"
ROUTES: dict[str, type[RequestHandler]] = {
    "": pages.Overview,
    "login": access.Login,
    "oauth_callback": access.BackFromHub,
    "logout": access.Logout,
    "staff": access.Staff,
    _ASSIGNMENT: pages.AssignmentPage,
    f"{_ASSIGNMENT}/step": pages.Step,
    f"{_ASSIGNMENT}/grades": pages.Exported,
    f"{_ASSIGNMENT}/doubts": pages.Doubts,
    f"{_ASSIGNMENT}/report": pages.Report,
    f"{_ASSIGNMENT}/similar": similar.Pairs,
    f"{_ASSIGNMENT}/pair": similar.Pair,
    f"{_ASSIGNMENT}/students": pages.Students,
    _STUDENT: pages.StudentPage,
    f"{_STUDENT}/work": pages.Work,
    f"{_STUDENT}/file": pages.File,
    f"{_ASSIGNMENT}/mark": marking.Screen,
    f"{_ASSIGNMENT}/answers": marking.Answers,
    f"{_ASSIGNMENT}/mistake": marking.NamedMistake,
    f"{_ASSIGNMENT}/open": marking.Open,
    f"{_ASSIGNMENT}/group": marking.OpenGroup,
    f"{_ASSIGNMENT}/save": marking.Save,
    f"{_ASSIGNMENT}/rubric": marking.ChangeRubric,
}


class _Static(StaticFileHandler):
    """Our style and scripts, which are the same in every course."""

    def set_default_headers(self) -> None:
        self.clear_header("Server")
        for name, value in (HEADERS | {"Cache-Control": "no-cache"}).items():
            self.set_header(name, value)


class _NotFound(Page):
    async def prepare(self) -> None:
        await super().prepare()  # so that a stranger cannot tell which pages there are
        raise HTTPError(404)


def _log_request(handler: RequestHandler) -> None:
    log.debug("%d %s %r", handler.get_status(), handler.request.method, handler.request.path)


def application(site: Site) -> Application:
    prefix, static = re.escape(site.address.prefix), {"path": Path(__file__).with_name("static")}
    routes: list[Any] = [(prefix + path, handler) for path, handler in ROUTES.items()]
    routes.append((prefix + r"static/([\w.]+)", _Static, static))
    return Application(
        routes, site=site, default_handler_class=_NotFound, log_function=_log_request
    )


def behind_hub(url: str) -> Address:
    """The address that JupyterHub has given its service. `url` is where the hub is reached."""
    url = url or os.environ.get("JUPYTERHUB_PUBLIC_URL", "")
    if not url:
        raise UserError("Behind JupyterHub, give its address with --url, or set its public_url.")
    public, own = urlsplit(url), urlsplit(os.environ["JUPYTERHUB_SERVICE_URL"])
    prefix = os.environ["JUPYTERHUB_SERVICE_PREFIX"]
    return Address(own.hostname or "", own.port or 80, f"{public.scheme}://{public.netloc}{prefix}")


def serve(
    course: Course,
    address: Address,
    *,
    on_ready: Callable[[str], None],
    unconfined: bool = False,
    watches: bool = False,
) -> None:
    """Serve until Ctrl-C or SIGTERM. `on_ready` gets the link that logs the owner in.

    With `watches`, work that arrives in the exchange is graded and answered meanwhile.
    """
    course.make_work_dir()
    asyncio.run(
        _serve(course, address, on_ready, Steps(course.root, unconfined=unconfined), watches)
    )


async def _watch(course: Course, steps: Steps, stopped: asyncio.Event) -> None:
    def report(line: str) -> None:
        steps.watch_lines.append(f"{datetime.now(course.timezone):%F %T} {line}")
        say(steps.watch_lines[-1])

    stop = threading.Event()
    run = partial(watch, course, stop=stop, report=report, unconfined=steps.unconfined)
    watching = asyncio.create_task(asyncio.to_thread(run))
    watching.add_done_callback(lambda _: stopped.set())  # or its failure would go unseen
    await stopped.wait()
    stop.set()
    await watching


async def _serve(
    course: Course, address: Address, on_ready: Callable[[str], None], steps: Steps, watches: bool
) -> None:
    tls = address.tls()
    try:
        sockets = bind_sockets(address.port, address.host)
    except OSError as error:
        place = f"{address.host}, port {address.port}"
        raise UserError(f"Cannot listen on {place}: {error.strerror}. Try another.") from None
    address = replace(address, port=sockets[0].getsockname()[1])
    logins = Hub(course) if Hub.has_started_us() else Links(course)
    site = Site(course, address, logins, steps)
    server = HTTPServer(
        application(site),
        ssl_options=tls,
        max_body_size=MAX_REQUEST_MB * 2**20,
        body_timeout=SECONDS_FOR_A_REQUEST,
    )
    server.add_sockets(sockets)
    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    link = address.origin + address.prefix
    if isinstance(logins, Links):
        link += f"login#{logins.make(account(), is_owner=True)}"
    on_ready(link)
    for id in course.all_ids():  # the last server may have been killed just after a mark
        steps.refresh_pages_soon(id)
    await (_watch(course, steps, stopped) if watches else stopped.wait())
    server.stop()
    site.marking_thread.shutdown()
