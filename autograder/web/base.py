"""What all pages share: the running site, the guards on each request, and the templates.

A request must name our host, and come from somebody who is logged in. Unless it only opens a page,
it must also carry a token that only our own pages know, and one that writes must come from our
origin. No response lets any script run but our own files.
"""

import asyncio
import hmac
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import cache, partial
from typing import Any, ParamSpec, TypeVar
from urllib.parse import quote, urlencode

import msgspec
from jinja2 import Environment
from tornado.web import Finish, HTTPError, RequestHandler

from autograder.errors import DISK_FULL, UserError, is_disk_full
from autograder.reports.pages import templates_of
from autograder.settings.course import Course, load_course
from autograder.web.address import Address
from autograder.web.logins import Hub, Logins, User, hash_of
from autograder.web.steps import Steps
from autograder.workflow.marking import Marking

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

MAX_FAILED_LOGINS = 20  # in a minute, from everywhere together
COOKIE_DAYS = 30
SECONDS_TO_KEEP_A_MARKING = 60

_NOTHING_ELSE = "default-src 'none'; base-uri 'none'; frame-ancestors 'none'"
_OWN_FILES = "script-src 'self'; style-src 'self'; connect-src 'self'; form-action 'self'"
# For a page that is complete in itself, such as feedback. It gets an origin of its own.
_SANDBOXED = f"{_NOTHING_ELSE}; sandbox allow-downloads; style-src 'unsafe-inline'; img-src data:"
HEADERS = {
    "Content-Security-Policy": f"{_NOTHING_ELSE}; {_OWN_FILES}; img-src 'self' data:",
    "Cross-Origin-Opener-Policy": "noopener-allow-popups",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Site:
    """One running server's state."""

    def __init__(self, course: Course, address: Address, logins: Logins, steps: Steps) -> None:
        self.course, self.address, self.logins, self.steps = course, address, logins, steps
        self.id = hash_of(str(course.root))[:12]  # browsers share cookies among a host's ports
        # Marks are saved in turn by one thread, so that they never wait behind a slow page.
        self.marking_thread = ThreadPoolExecutor(1)
        self._loading = threading.Lock()
        self._markings: dict[str, tuple[Marking, float]] = {}  # with when each is to be renewed
        self._failures: deque[float] = deque(maxlen=MAX_FAILED_LOGINS)
        self._accepted: set[str] = set()

    def reload_course(self) -> Course:
        """Read the settings again, since they may be edited while we run."""
        with self._loading:
            self.course = load_course(self.course.root)
        return self.course

    def new_marking(self, assignment_id: str) -> Marking:
        marking = Marking(self.reload_course(), assignment_id)
        self._markings[assignment_id] = marking, time.monotonic() + SECONDS_TO_KEEP_A_MARKING
        return marking

    async def marking(self, assignment_id: str) -> Marking:
        """Return the last one made. If it is old, another is made meanwhile for later requests."""
        if assignment_id not in self._markings:
            return await asyncio.to_thread(self.new_marking, assignment_id)
        marking, expiry = self._markings[assignment_id]
        if time.monotonic() > expiry:
            self._markings[assignment_id] = marking, time.monotonic() + SECONDS_TO_KEEP_A_MARKING
            threading.Thread(target=self._renew, args=[assignment_id], daemon=True).start()
        return marking

    def _renew(self, assignment_id: str) -> None:
        try:
            self.new_marking(assignment_id)
        except UserError:  # the next request meets it again, and shows it
            self._markings.pop(assignment_id, None)

    async def user_with(self, token: str) -> User | None:
        """After too many wrong tokens, only those that were right before are looked at."""
        is_full = len(self._failures) == MAX_FAILED_LOGINS
        is_limited = is_full and time.monotonic() - self._failures[0] < 60
        if is_limited and hash_of(token) not in self._accepted:
            raise HTTPError(429, "There were too many failed logins. Try again in a minute.")
        user = await self.logins.user_with(token)
        if user:
            self._accepted.add(hash_of(token))
        else:
            self._accepted.discard(hash_of(token))
            self._failures.append(time.monotonic())
        return user


@cache
def _templates() -> Environment:
    templates = templates_of("autograder.web")
    templates.filters["points"] = lambda value: "" if value is None else f"{round(value, 2):g}"
    return templates


class Guarded(RequestHandler):
    """A request that needs no login. It shows nothing of the course."""

    user: User | None = None

    @property
    def site(self) -> Site:
        site: Site = self.settings["site"]
        return site

    def set_default_headers(self) -> None:
        self.clear_header("Server")
        for name, value in HEADERS.items():
            self.set_header(name, value)

    async def prepare(self) -> None:
        address, headers = self.site.address, self.request.headers
        if not address.allows_host(headers.get("Host", "")):
            raise HTTPError(403, "This server does not answer under that name.")
        is_own = address.allows_origin(headers.get("Origin", ""), headers.get("Host", ""))
        if self.request.method != "GET" and not is_own:
            raise HTTPError(403, "This request came from another site.")

    # The cookie

    @property
    def token(self) -> str:
        return self.get_cookie(f"autograder-{self.site.id}") or ""

    def keep_in_cookie(self, value: str, suffix: str = "") -> None:
        """An empty value removes the cookie."""
        self.set_cookie(
            f"autograder-{self.site.id}{suffix}",
            value,
            path=self.site.address.prefix,
            expires_days=COOKIE_DAYS if value else -1,
            httponly=True,
            samesite="Lax",
            secure=self.site.address.origin.startswith("https:"),
        )

    @property
    def csrf_token(self) -> str:
        return hash_of(f"csrf {self.token}")

    # Responses

    def url(self, *parts: str, **query: str) -> str:
        """The address of one of our pages."""
        path = "/".join(quote(part, safe="", errors="replace") for part in parts)
        return self.site.address.prefix + path + (f"?{urlencode(query)}" if query else "")

    def show(self, template: str, **values: Any) -> None:
        """Answer with templates/<template>.html."""
        shared: dict[str, Any] = {"url": self.url, "user": self.user}
        if self.user:
            has_links = not isinstance(self.site.logins, Hub)
            shared |= {"site": self.site, "csrf": self.csrf_token, "has_links": has_links}
        page = _templates().get_template(f"{template}.html").render(shared | values)
        self.finish(page.encode(errors="replace"))

    def show_document(self, page: str | bytes) -> None:
        """Answer with a page from `reports/`, in which nothing can run."""
        self.set_header("Content-Security-Policy", _SANDBOXED)
        self.finish(page.encode(errors="replace") if isinstance(page, str) else page)

    def offer_file(self, name: str, content: bytes) -> None:
        self.set_header("Content-Type", "application/octet-stream")
        encoded = quote(name, safe="", errors="replace")
        self.set_header("Content-Disposition", f"attachment; filename*=UTF-8''{encoded}")
        self.finish(content)

    def send_json(self, value: object) -> None:
        self.set_header("Content-Type", "application/json")
        self.finish(msgspec.json.encode(value))

    @property
    def wants_json(self) -> bool:
        return self.request.headers.get("Accept") == "application/json"

    def write_error(self, status_code: int, **details: Any) -> None:
        error = details.get("exc_info", (None, None))[1]
        message = "Something went wrong. The server's terminal has the details."
        if isinstance(error, HTTPError):
            message = error.log_message or "There is no such page."
        elif is_disk_full(error) or isinstance(error, UserError):
            self.set_status(400)
            message = DISK_FULL if is_disk_full(error) else str(error)
        self.show_error(message)

    def show_error(self, message: str) -> None:
        if self.wants_json:
            return self.send_json({"error": message})
        self.show("error", message=message)

    def log_exception(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        """Tornado would log the query too, where JupyterHub puts a secret."""
        if not isinstance(error, HTTPError | UserError):
            log.error("%r failed", self.request.path, exc_info=error)


class Page(Guarded):
    """A request from somebody who is logged in."""

    user: User
    for_owner = False

    async def prepare(self) -> None:
        await super().prepare()
        user = await self.site.user_with(self.token) if self.token else None
        if user is None:
            self._ask_to_log_in()
            raise Finish
        # Behind JupyterHub, students' own pages can share our origin, and could fetch ours.
        opens_a_page = self.request.headers.get("Sec-Fetch-Mode", "navigate") == "navigate"
        sent = self.request.headers.get("X-CSRF-Token") or self.get_body_argument("csrf", "")
        is_from_our_page = hmac.compare_digest(hash_of(sent), hash_of(self.csrf_token))
        if not (is_from_our_page or (opens_a_page and self.request.method == "GET")):
            raise HTTPError(403, "This page is from an earlier login. Please load it again.")
        self.user = user
        if self.for_owner and not user.is_owner:
            raise HTTPError(403, "Only the course's owner can do this.")

    def _ask_to_log_in(self) -> None:
        if self.token:
            self.keep_in_cookie("")  # so that a revoked link counts as one failure
        if isinstance(self.site.logins, Hub) and not self.wants_json:
            return self.redirect(self.url("login", next=self.request.uri or ""))
        self.set_status(401)
        self.show_error("You are not logged in. Open the link that you were given.")

    async def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call into `workflow/` in a thread, so that other requests go on."""
        call = partial(function, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(self.thread(), call)

    def thread(self) -> Executor | None:
        return None

    async def course(self) -> Course:
        return await self.call(self.site.reload_course)

    def body(self, kind: type[T]) -> T:
        """Read the request's JSON."""
        try:
            return msgspec.json.decode(self.request.body, type=kind)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise UserError(f"The request cannot be read: {error}.") from None
