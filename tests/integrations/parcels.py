"""A small exchange of another kind than nbgrader's, as ngshare is: every folder travels as a zip.

It knows a submission by login and time, and has no secrets.
"""

import shutil
from pathlib import Path

from nbgrader.exchange import abc
from traitlets import Unicode
from traitlets.config import Configurable

SETTINGS = """
c.Depot.folder = {depot!r}
c.ExchangeFactory.release_assignment = "tests.integrations.parcels.Release"
c.ExchangeFactory.collect = "tests.integrations.parcels.Collect"
c.ExchangeFactory.release_feedback = "tests.integrations.parcels.ReleaseFeedback"
c.ExchangeFactory.list = "tests.integrations.parcels.List"
"""


class Depot(Configurable):
    folder = Unicode().tag(config=True)

    def init_src(self):
        if not Path(self.folder).is_dir():
            self.fail("The depot cannot be reached")

    def init_dest(self):
        pass

    def local(self, step, login):
        return Path(self.coursedir.format_path(step, login, self.coursedir.assignment_id))

    def parcels(self, kind):
        """Each parcel of a kind, with the parts of its name that follow the assignment."""
        for path in sorted(Path(self.folder).glob(f"{kind}~{self.coursedir.assignment_id}~*.zip")):
            yield path, *path.stem.split("~")[2:]

    def send(self, folder, kind, *address):
        name = "~".join([kind, self.coursedir.assignment_id, *address])
        shutil.make_archive(f"{self.folder}/{name}", "zip", folder)


class Release(Depot, abc.ExchangeReleaseAssignment):
    def copy_files(self):
        self.send(self.local(self.coursedir.release_directory, "."), "release", "all")


class Wipe(Release):
    """Releases again only with force, and then deletes all that the depot had of the assignment."""

    def copy_files(self):
        earlier = list(Path(self.folder).glob(f"*~{self.coursedir.assignment_id}~*.zip"))
        if earlier and not self.force:
            self.fail("It is released already")
        for path in earlier:
            path.unlink()
        super().copy_files()


class Collect(Depot, abc.ExchangeCollect):
    def copy_files(self):
        for path, login, stamp in self.parcels("work"):
            folder = self.local(self.coursedir.submitted_directory, login)
            shutil.rmtree(folder, ignore_errors=True)
            shutil.unpack_archive(path, folder)
            (folder / "timestamp.txt").write_text(stamp)


class ReleaseFeedback(Depot, abc.ExchangeReleaseFeedback):
    def copy_files(self):
        login = self.coursedir.student_id
        folder = self.local(self.coursedir.feedback_directory, login)
        self.send(folder, "feedback", login, (folder / "timestamp.txt").read_text())


class List(Depot, abc.ExchangeList):
    def list_files(self):
        assignment = {"assignment_id": self.coursedir.assignment_id}
        if not self.inbound:
            released = Path(self.folder).glob(f"release~{self.coursedir.assignment_id}~*.zip")
            return [{"assignment_id": path.name.split("~")[1]} for path in released]
        return [
            assignment | {"student_id": login, "submissions": [{"timestamp": stamp}]}
            for _, login, stamp in self.parcels("work")
        ]

    def start(self):
        self.init_src()
        return self.list_files()
