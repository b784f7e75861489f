"""The command that starts the grading page."""

from pathlib import Path

import click

from autograder.cli.base import INPUT, course_command, unconfined_option
from autograder.reports.terminal import say
from autograder.settings.course import Course

DEFAULT_PORT = 8765


@course_command
@click.option("--port", type=click.IntRange(0, 65535), default=DEFAULT_PORT, show_default=True)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--url", default="", help="The https:// address that TAs open, such as a proxy's.")
@click.option("--certificate", type=INPUT, help="Serve TLS with this certificate, in PEM.")
@click.option("--key", type=INPUT, help="The certificate's private key, if it is a separate file.")
@click.option("--watch", is_flag=True, help="Also grade and answer work as it arrives.")
@unconfined_option
def serve(
    course: Course,
    port: int,
    host: str,
    url: str,
    certificate: Path | None,
    key: Path | None,
    watch: bool,
    unconfined: bool,
) -> None:
    """Start the grading page, on which TAs mark answers by rubric."""
    from autograder.web import server
    from autograder.web.address import Address
    from autograder.web.logins import Hub

    if Hub.has_started_us():
        address = server.behind_hub(url)
    else:
        address = Address(host, port, url, certificate, key)
    server.serve(course, address, on_ready=show_link, unconfined=unconfined, watches=watch)


def show_link(link: str) -> None:
    say(f"Open this link, and keep it to yourself. Ctrl-C stops the page.\n{link}")
