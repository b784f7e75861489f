"""The pages for logging in and out, and the owner's page of links."""

import hmac
import secrets
from urllib.parse import quote, unquote

from tornado.web import HTTPError

from autograder.web.base import Guarded, Page
from autograder.web.logins import Hub, Links, hash_of

_STATE = "-state"  # ends the name of the cookie that ties JupyterHub's answer to this browser


class Login(Guarded):
    """A link has its token after the #, which no server or proxy is sent. A script posts it."""

    def get(self) -> None:
        hub = self.site.logins
        if not isinstance(hub, Hub):
            return self.show("login")
        state = secrets.token_urlsafe(24)
        self.keep_in_cookie(f"{state}.{quote(self.get_argument('next', ''), safe='')}", _STATE)
        self.redirect(hub.login_page(state))

    async def post(self) -> None:
        token = self.get_body_argument("token", "")
        if not await self.site.user_with(token):
            raise HTTPError(401, "This link is not valid, or no longer. Ask for a new one.")
        self.keep_in_cookie(token)
        self.send_json({})


class BackFromHub(Guarded):
    async def get(self) -> None:
        hub, kept = self.site.logins, self.get_cookie(f"autograder-{self.site.id}{_STATE}") or ""
        state, _, wanted = kept.partition(".")
        is_same = hmac.compare_digest(hash_of(state), hash_of(self.get_argument("state", "")))
        if not (isinstance(hub, Hub) and state and is_same):
            raise HTTPError(403, "This login did not begin here. Please try again.")
        token = await hub.token_for(self.get_argument("code", ""))
        if not await self.site.user_with(token):
            raise HTTPError(403, "JupyterHub did not confirm this login.")
        self.keep_in_cookie("", _STATE)
        self.keep_in_cookie(token)
        is_ours = unquote(wanted).startswith(self.url())
        self.redirect(self.site.address.origin + (unquote(wanted) if is_ours else self.url()))


class Logout(Page):
    def post(self) -> None:
        self.keep_in_cookie("")
        self.redirect(self.url("login"), status=303)


class Staff(Page):
    """Makes and revokes links."""

    for_owner = True

    @property
    def links(self) -> Links:
        if not isinstance(self.site.logins, Links):
            raise HTTPError(404, "JupyterHub says who may log in here.")
        return self.site.logins

    def get(self, name: str = "", link: str = "") -> None:
        own = hash_of(self.token)
        self.show("staff", links=self.links.all(), own=own, name=name, new_link=link)

    def post(self) -> None:
        if revoked := self.get_body_argument("revoke", ""):
            self.links.revoke(revoked)
            return self.redirect(self.url("staff"), status=303)
        name = self.get_body_argument("name", "")
        self.get(name, f"{self.site.address.origin}{self.url('login')}#{self.links.make(name)}")
