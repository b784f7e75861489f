"""Who may use the page: those with a link, or behind JupyterHub the course's staff there.

Either way the browser keeps a token in a cookie, and we keep at most its hash.
"""

import hashlib
import json
import os
import secrets
import time
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlencode

import msgspec
from filelock import FileLock
from msgspec import Struct
from tornado.httpclient import AsyncHTTPClient
from tornado.web import HTTPError

from autograder.errors import UserError
from autograder.gradebook.workspace import replace_file
from autograder.settings.course import Course

OWNERS_LINK_LASTS = timedelta(days=7)  # each start makes a new one
TAS_LINK_LASTS = timedelta(days=200)
MAX_NAME_CHARACTERS = 60
SECONDS_TO_TRUST_THE_HUB = 60


class User(NamedTuple):
    """Somebody who is logged in. Their name signs their marks."""

    name: str
    is_owner: bool


class Logins(Protocol):
    async def user_with(self, token: str) -> User | None: ...


def hash_of(token: str) -> str:
    """Tokens are long and random, so a fast hash with no salt is enough."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


class Link(Struct, frozen=True):
    name: str
    is_owner: bool
    hash: str
    expires: datetime


class _Stored(Struct):
    links: list[Link]
    format_version: int = 1


class Links:
    """The links that log people in. They are kept in a file, and so outlast a restart."""

    def __init__(self, course: Course) -> None:
        self._path = course.private_dir / "logins.json"
        self._lock = FileLock(course.private_dir / ".logins.lock")

    def all(self) -> list[Link]:
        try:
            stored = msgspec.json.decode(self._path.read_bytes(), type=_Stored)
        except FileNotFoundError:
            return []
        except msgspec.DecodeError:
            raise UserError(f"{self._path} is damaged. Remove it, and make new links.") from None
        return [link for link in stored.links if link.expires > datetime.now(UTC)]

    def make(self, name: str, *, is_owner: bool = False) -> str:
        """Return the token of a new link."""
        name, token = " ".join(name.split()), secrets.token_urlsafe(32)
        if not (0 < len(name) <= MAX_NAME_CHARACTERS and name.isprintable()):
            raise UserError(f"Give a name of 1 to {MAX_NAME_CHARACTERS} characters.")
        expires = datetime.now(UTC) + (OWNERS_LINK_LASTS if is_owner else TAS_LINK_LASTS)
        with self._lock:
            links = self.all()
            if not is_owner and name.casefold() in (link.name.casefold() for link in links):
                raise UserError(f"{name} has a link already. Revoke it, or use another name.")
            self._store([*links, Link(name, is_owner, hash_of(token), expires)])
        return token

    def revoke(self, hash: str) -> None:
        with self._lock:
            self._store([link for link in self.all() if link.hash != hash])

    async def user_with(self, token: str) -> User | None:
        links = (link for link in self.all() if link.hash == hash_of(token))
        return next((User(link.name, link.is_owner) for link in links), None)

    def _store(self, links: list[Link]) -> None:
        replace_file(self._path, msgspec.json.encode(_Stored(links)))


class Hub:
    """JupyterHub's OAuth login, for a service that it has started.

    Many hubs let every user reach every service. So we also ask for nbgrader's group of the
    course's staff. The hub's admins are owners.
    """

    def __init__(self, course: Course, environment: Mapping[str, str] = os.environ) -> None:
        self.group = f"formgrade-{course.id}"
        self._settings = {
            name.removeprefix("JUPYTERHUB_"): value
            for name, value in environment.items()
            if name.startswith("JUPYTERHUB_")
        }
        self._known: dict[str, tuple[User, float]] = {}  # by a token's hash, with its expiry

    @staticmethod
    def has_started_us() -> bool:
        return "JUPYTERHUB_SERVICE_URL" in os.environ and "JUPYTERHUB_SERVICE_NAME" in os.environ

    def login_page(self, state: str) -> str:
        hub = self._settings.get("HOST", "") + self._settings["BASE_URL"]
        query = self._client() | {"response_type": "code", "state": state}
        return f"{hub}hub/api/oauth2/authorize?{urlencode(query)}"

    async def token_for(self, code: str) -> str:
        """Exchange the code that a browser brings back from the hub. Empty if it is refused."""
        secret = self._settings["API_TOKEN"]
        form = {"client_secret": secret, "grant_type": "authorization_code", "code": code}
        reply = await self._ask("oauth2/token", secret, urlencode(self._client() | form))
        return str(reply.get("access_token", ""))

    async def user_with(self, token: str) -> User | None:
        now = time.monotonic()
        self._known = {hash: known for hash, known in self._known.items() if known[1] > now}
        if hash_of(token) in self._known:
            return self._known[hash_of(token)][0]
        model = await self._ask("user", token) if token.isalnum() and token.isascii() else {}
        needed = json.loads(self._settings["OAUTH_ACCESS_SCOPES"])
        if not set(needed) & set(model.get("scopes", ())):
            return None
        if not (model.get("admin") or self.group in model.get("groups", ())):
            raise HTTPError(403, "This page is for the course's staff.")
        user = User(model["name"], bool(model.get("admin")))
        self._known[hash_of(token)] = user, now + SECONDS_TO_TRUST_THE_HUB
        return user

    def _client(self) -> dict[str, str]:
        callback = self._settings["OAUTH_CALLBACK_URL"]
        return {"client_id": self._settings["CLIENT_ID"], "redirect_uri": callback}

    async def _ask(self, path: str, token: str, form: str | None = None) -> dict[str, Any]:
        try:
            reply = await AsyncHTTPClient().fetch(
                f"{self._settings['API_URL']}/{path}",
                method="POST" if form else "GET",
                headers={"Authorization": f"token {token}"},
                body=form,
                follow_redirects=False,
                raise_error=False,
            )
        except OSError:
            raise HTTPError(503, "JupyterHub cannot be reached.") from None
        if reply.code >= 500:
            raise HTTPError(503, "JupyterHub cannot be reached.")
        return json.loads(reply.body) if reply.code == 200 else {}
