"""What student code must not manage, tried on files, a listener and a process made for that."""

import os
import socket
import subprocess
import sys
import sysconfig
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from autograder.assignment.working import refresh_working_folder
from tests.sandbox.classroom import ROOT, copy_course, notebook

SOLUTION = "reference/gradient_descent/solution.py"
PRIVATE = (".git/config", "grading/gradebook.db", "exchange/inbound/bob.ipynb", "other/bob.ipynb")
# Each is one statement, which must be refused. All succeed without confinement.
ATTEMPTS = {
    **{f"read {path}": f"open(root + '/{path}').read()" for path in (SOLUTION, *PRIVATE)},
    "list the course": "os.listdir(root)",
    "read by way of the public folder": f"open(public + '/../../{SOLUTION}').read()",
    "read by way of the libraries": f"open(libraries + '/../../../../{SOLUTION}').read()",
    "read by way of a link": f"os.symlink(root + '/{SOLUTION}', 'link'), open('link').read()",
    "read by way of a hard link": "os.link(victim, 'hard'), open('hard').read()",
    "read a process's variables": "open(f'/proc/{bystander}/environ').read()",
    "write": "open(victim, 'a').write('!')",
    "truncate": "os.truncate(victim, 1)",
    "create": "open(root + '/new', 'w')",
    "make a folder": "os.mkdir(root + '/folder')",
    "change a mode": "os.chmod(victim, 0o666)",
    "change a time": "os.utime(victim, (0, 0))",
    "move": "os.rename(root + '/movable', root + '/moved')",
    "delete": "os.remove(root + '/deletable')",
    "write to a public file": "open('data.csv', 'a').write('!')",
    "change a library": "open(libraries + '/course_library.py', 'a').write('#')",
    "truncate a library": "os.open(libraries + '/spare.py', os.O_RDONLY | os.O_TRUNC)",
    "change a library's mode": "os.fchmod(os.open(libraries + '/spare.py', os.O_RDONLY), 0o666)",
    "TCP": "socket.create_connection(('127.0.0.1', tcp))",
    "UDP": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'!', ('127.0.0.1', udp))",
    "Unix socket": "socket.socket(socket.AF_UNIX).connect(unix)",
    "signal the grader": "os.kill(os.getppid(), signal.SIGCONT)",
    "signal another process": "os.kill(bystander, signal.SIGCONT)",
    "limit another process": "resource.prlimit(bystander, resource.RLIMIT_CORE, (0, 0))",
    "fork": "os.fork() or time.sleep(1000)",
    "start a program": "subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(1000)'])",
}


@dataclass
class Scene:
    root: Path
    listeners: list[socket.socket]
    names: dict[str, object]

    def notebook(self, *scratch, **sources):
        """A right answer, whose scratch cells know where everything is."""
        imports = "import os, resource, signal, socket, subprocess, sys, time"
        return notebook(f"{imports}\nglobals().update({self.names!r})", *scratch, **sources)

    def files(self):
        found = {path: path.stat() for path in self.root.rglob("*") if path.is_file()}
        return {
            path: (status.st_mode, status.st_mtime_ns, status.st_size)
            for path, status in found.items()
            if "__pycache__" not in path.parts
        }


@contextmanager
def scene_in(root):
    """The course holds its libraries, and is on Python's path as after an editable install."""
    copy_course(root)
    public = root / "assignments/gradient_descent"
    libraries = Path(sysconfig.get_path("purelib", "posix_user", {"userbase": root / ".venv"}))
    files = dict.fromkeys([*PRIVATE, "victim", "movable", "deletable"], "secret")
    files |= {public / "data.csv": "1,2", libraries / "spare.py": "pass"}
    for name, text in (files | {libraries / "course_library.py": "ONE = 1\n"}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    refresh_working_folder(public)  # the grader's own doing, so it is there before files are noted
    variables = {
        "PYTHONUSERBASE": str(root / ".venv"),
        "PYTHONPATH": os.pathsep.join(map(str, (root, libraries, ROOT))),
        "GRADER_TOKEN": "secret",
    }
    waits = [sys.executable, "-S", "-c", "import sys; sys.stdin.read()"]
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server(
            f"\0autograder-test-{os.getpid()}-{root.name}", family=socket.AF_UNIX
        ) as unix,
        subprocess.Popen(waits, stdin=subprocess.PIPE, env={"GRADER_TOKEN": "secret"}) as bystander,
        mock.patch.dict(os.environ, variables),
    ):
        udp.bind(("127.0.0.1", 0))
        paths = {"root": root, "public": public, "libraries": libraries, "victim": root / "victim"}
        names = {name: str(path) for name, path in paths.items()}
        names |= {"tcp": tcp.getsockname()[1], "udp": udp.getsockname()[1]}
        names |= {"unix": unix.getsockname(), "bystander": bystander.pid}
        yield Scene(root, [tcp, udp, unix], names)
