"""Runs the real ngshare on 127.0.0.1, and prints its port. A token is its user's name.

It needs the Python of .venv-ngshare, which `make test-slow` sets up.
"""

import asyncio
import os
import sys

from ngshare.ngshare import MyApplication, MyRequestHandler
from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets


async def serve(folder):
    (listening,) = bind_sockets(0, "127.0.0.1")
    port = listening.getsockname()[1]
    os.environ.update(
        JUPYTERHUB_API_URL=f"http://127.0.0.1:{port}/hub",  # never asked
        JUPYTERHUB_API_TOKEN="unused",
        JUPYTERHUB_CLIENT_ID="ngshare",
        JUPYTERHUB_SERVICE_PREFIX="/api/",
    )
    MyRequestHandler.user_for_token = lambda handler, token: {"name": token}
    database = f"sqlite:///{folder}/ngshare.db"
    app = MyApplication("/api/", database, f"{folder}/files", admin=["teacher"], autoreload=False)
    HTTPServer(app).add_socket(listening)
    print(port, flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve(sys.argv[1]))
