"""Where the server listens, and under which address browsers may reach it."""

import ipaddress
import ssl
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from autograder.errors import UserError


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Address:
    """`url` is what TAs open, where that is not loopback: through our TLS, or through a proxy's."""

    host: str = "127.0.0.1"
    port: int = 0
    url: str = ""
    certificate: Path | None = None
    key: Path | None = None

    def __post_init__(self) -> None:
        if not (self.url or is_loopback(self.host)):
            raise UserError(
                f"To listen on {self.host or 'every address'}, give --url https://... as well: "
                "with --certificate, or as the address of a proxy that adds TLS."
            )
        try:
            public = urlsplit(self.url)
            is_local = public.scheme == "http" and is_loopback(public.hostname)
            is_secure = public.scheme == "https" and public.hostname and public.port != 0
        except ValueError as error:
            raise UserError(f"--url is no web address: {error}.") from None
        if self.url and not (is_secure or (is_local and is_loopback(self.host))):
            raise UserError("--url must begin with https://, since logins and grades pass over it.")
        if self.key and not self.certificate:
            raise UserError("--key needs --certificate.")

    @property
    def origin(self) -> str:
        """The scheme, host and port, as a browser writes them."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        public = urlsplit(self.url or f"{self._own_scheme}://{host}:{self.port}")
        usual_port = ":443" if public.scheme == "https" else ":80"
        return f"{public.scheme}://{public.netloc.lower().removesuffix(usual_port)}"

    @property
    def prefix(self) -> str:
        """The path of the first page, which ends in a slash."""
        return urlsplit(self.url).path.rstrip("/") + "/"

    @property
    def _own_scheme(self) -> str:
        return "https" if self.certificate else "http"

    def allows_host(self, header: str) -> bool:
        """Loopback may have any port, as at the near end of an SSH tunnel."""
        try:
            name = urlsplit(f"//{header}").hostname
        except ValueError:
            return False
        return is_loopback(name) or name == urlsplit(self.origin).hostname

    def allows_origin(self, origin: str, host_header: str) -> bool:
        return origin == (self.origin if self.url else f"{self._own_scheme}://{host_header}")

    def tls(self) -> ssl.SSLContext | None:
        if not self.certificate:
            return None
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(self.certificate, self.key)
        except ssl.SSLError as error:
            raise UserError(f"{self.certificate} and its key cannot be used: {error}") from None
        return context
