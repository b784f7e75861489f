"""`autograder watch`, on nbgrader's exchange. Every student is simulated."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from threading import Event, Thread

import psutil
import pytest

from autograder.errors import UserError
from autograder.gradebook.exchange.inbound import MAX_FILES
from autograder.settings.course import load_course
from autograder.workflow import tries
from autograder.workflow.watch import watch
from tests.engines.cells import courses
from tests.integrations.ways import nbgrader, released_page, submit
from tests.support import (
    HW,
    RIGHT,
    SCRIPTS,
    WRONG,
    configure,
    edit,
    exported,
    grade_by_hand,
    notebook,
    page_of,
    program,
    run,
)
from tests.workflow.test_pages import ECHO, OF_A_WHOLE_PAGE, SPY, STOCK

PATIENCE = 120
ENDLESS = RIGHT | {"penalty": "def penalty(w, strength):\n    while True:\n        pass"}


def wait_for(condition):
    until = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < until
        time.sleep(0.05)
    return found


def hand_in(course, login, answers):
    content = answers if isinstance(answers, bytes) else notebook(course, answers)
    return submit(course, login, content, f"{datetime.now(UTC):%F %T.%f} UTC")


def answer_to(course, folder):
    page = released_page(course, folder)
    wait_for(page.exists)
    return page.read_text()


def ask(course, login, answers):
    return answer_to(course, hand_in(course, login, answers))


@contextmanager
def in_a_thread(course, assignment_ids=(), jobs=1):
    """Watch as `serve` does. Yields the lines that were reported."""
    stop, lines = Event(), []
    options = {"stop": stop, "report": lines.append, "jobs": jobs, "assignment_ids": assignment_ids}
    thread = Thread(target=watch, args=[load_course(course)], kwargs=options)
    thread.start()
    try:
        yield lines
    finally:
        stop.set()
        thread.join()
        print(*lines, sep="\n")


@contextmanager
def in_a_process(course):
    """Run the command. Yields its process, and a function that reads its output."""
    log = course.parent / "watch.log"
    command = [SCRIPTS / "autograder", "watch", "--jobs", "1"]
    with log.open("w") as file, subprocess.Popen(command, cwd=course, stdout=file) as process:
        try:
            yield process, log.read_text
        finally:
            process.kill()
            print(log.read_text())


def workers_of(process):
    return psutil.Process(process.pid).children()


def test_a_submission_gets_a_verdict_until_the_tries_are_used(course):
    configure(course, f'assignments = {{"{HW}": {{"tries": 2}}}}')
    with in_a_thread(course) as lines:
        page = ask(course, "ann", WRONG | {"penalty": ECHO})
        assert "Yours lacks the 2" in page
        assert "try 1 of 2" in page
        assert [each for each in OF_A_WHOLE_PAGE if each in page] == []  # with no due date, too
        assert "none of your tries" in ask(course, "ann", b"{")
        assert "4 / 10" in ask(course, "ann", WRONG)

        for folder in course.glob("exchange/course/inbound/ann+*"):  # which students can do
            shutil.rmtree(folder)
        last = hand_in(course, "ANN", RIGHT)
        page = answer_to(course, last)
        assert "no try left" in page
        assert "/ 10" not in page
        assert exported(course)["ann"]["score"] == "8.0"
        run(course, "feedback", HW, "--release")
        assert "8 / 10" in answer_to(course, last)
    assert f"{HW}, ann: 4 of 10, try 2 of 2." in lines


@pytest.mark.slow
def test_a_round_mends_the_pages_of_other_students_too(course, monkeypatch):
    monkeypatch.setattr("autograder.workflow.watch.QUIET_SECONDS", 10 * PATIENCE)
    with in_a_thread(course):
        ask(course, "ann", RIGHT)
        grade_by_hand(course, "ann", "shrinking", 1.5)
        ask(course, "ben", RIGHT)
    assert "9.5 / 10" in page_of(course, "ann").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("flaw", ["too many files", "half copied"])
def test_no_page_is_final_while_work_waits_that_cannot_be_collected(course, monkeypatch, flaw):
    monkeypatch.setattr("autograder.workflow.watch.QUIET_SECONDS", 10 * PATIENCE)
    monkeypatch.setattr("autograder.gradebook.exchange.inbound.SECONDS_FOR_A_COPY", 0)
    with in_a_thread(course):
        ask(course, "ann", RIGHT)
    grade_by_hand(course, "ann", "shrinking", 2)
    run(course, "status")
    assert "<h1>10 / 10</h1>" in page_of(course, "ann").read_text()

    newer = hand_in(course, "ann", WRONG)
    if flaw == "half copied":
        (newer / "timestamp.txt").unlink()
    else:
        for number in range(MAX_FILES):
            (newer / str(number)).touch()

    def is_held():
        with suppress(OSError, ValueError):  # the page is being replaced
            return "<h1>10 / 10 so far</h1>" in page_of(course, "ann").read_text()

    with in_a_thread(course):
        wait_for(is_held)
        ask(course, "ben", RIGHT)
    assert is_held()


@pytest.mark.slow
def test_it_survives_a_kill_bad_work_and_edits_beside_a_ta(course):
    configure(course, 'limits = {"cpu_seconds": 1}')
    first = hand_in(course, "ann", WRONG)  # before it starts
    with in_a_process(course) as (process, output):
        assert "try 1 of 3" in answer_to(course, first)
        warm = workers_of(process)

        (course / "exchange/course/inbound" / f"no login!+{HW}+2026").mkdir()
        half = hand_in(course, "half", RIGHT)
        (half / "timestamp.txt").unlink()
        endless = hand_in(course, "ben", ENDLESS)
        assert "time limit" in answer_to(course, endless)
        (half / "timestamp.txt").write_text("now it is whole")
        assert "8 / 10" in answer_to(course, half)
        assert workers_of(process) == warm

        grade_by_hand(course, "ann", "shrinking", 2)
        cleo = hand_in(course, "cleo", RIGHT)
        run(course, "collect", HW)  # whichever of the two takes it in
        run(course, "grade", HW, "--jobs", 1)
        assert "8 / 10" in answer_to(course, cleo)
        assert exported(course)["ann"]["score"] == "6.0"

        checks = course / "reference" / HW / "test_hidden.py"
        edit(checks, "import pytest", "import pytest as")
        dev = hand_in(course, "dev", RIGHT)
        wait_for(lambda: "We keep trying" in output())
        edit(checks, "import pytest as", "import pytest")
        edit(checks, 'points(3, exercise="penalty")', 'points(5, exercise="penalty")')
        assert "10 / 12" in answer_to(course, dev)

        for worker in workers_of(process):
            worker.kill()
        assert "try 2 of 3" in ask(course, "ann", RIGHT)

        killed = hand_in(course, "ann", ENDLESS)
        submitted = course / "grading/submitted/ann" / HW / f"{HW}.ipynb"
        wait_for(lambda: submitted.exists() and b"while True" in submitted.read_bytes())
        orphans = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    wait_for(lambda: all(map(has_ended, orphans)))

    sent = released_page(course, cleo).stat().st_mtime_ns
    with in_a_process(course) as (process, output):
        assert "try 3 of 3" in answer_to(course, killed)
        assert "no try left" in ask(course, "ann", RIGHT)
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE) == 0
    assert released_page(course, cleo).stat().st_mtime_ns == sent


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_no_other_name_gives_more_tries_and_no_released_page_is_replaced(course, monkeypatch):
    rows = "".join(f"{id},{id},Simulated\n" for id in ("ann", "ben", "cleo"))
    (course / "roster.csv").write_text(f"id,first_name,last_name\n{rows}")
    run(course, "roster", course / "roster.csv")
    configure(course, f'assignments = {{"{HW}": {{"tries": 1, "groups": [["ann", "ben"]]}}}}')
    released = hand_in(course, "cleo", WRONG)
    for command in (["collect"], ["grade", "--jobs", 1], ["feedback", "--release"]):
        run(course, *command, HW)

    send, failures = tries.send_feedback, [UserError("The exchange is away.")]

    def failing_once(*arguments):
        if failures:
            raise failures.pop()
        send(*arguments)

    monkeypatch.setattr(tries, "send_feedback", failing_once)
    with in_a_thread(course):
        assert "try 1 of 1" in ask(course, "ann", WRONG)
        assert not failures
        assert "no try left" in ask(course, "ben", RIGHT)
        assert "cannot tell" in ask(course, "ann2", RIGHT)
        assert "try-it" in answer_to(course, released)
        if os.geteuid() == 0:  # who alone can make a folder of another account
            forged = submit(course, "cleo", notebook(course, RIGHT), "2099-01-01 10:00:00 UTC")
            (forged / "timestamp.txt").rename(forged / "later")
            shutil.chown(forged, "nobody")
            (forged / "later").rename(forged / "timestamp.txt")
            assert "cannot tell" in answer_to(course, forged)


@pytest.mark.slow
def test_an_existing_course_is_watched_with_nbgraders_own_commands(tmp_path):
    exchange, home = tmp_path / "exchange", tmp_path / "home"
    for folder in (exchange, home):
        folder.mkdir()
    exchange.chmod(0o777)
    config = f"c.CourseDirectory.course_id = 'old'\nc.Exchange.root = {str(exchange)!r}\n"
    course = courses.make_course(tmp_path / "course", {"a": STOCK}, config=config)
    (course / "course_config.py").write_text('assignments = {"ps": {"tries": 5}}\n')
    cache = f"c.Exchange.cache = {str(tmp_path / 'cache')!r}\n"
    (home / "nbgrader_config.py").write_text(f"c = get_config()\n{config}{cache}")
    nbgrader(course, "generate_assignment", "ps")
    run(course, "release", "ps")

    with in_a_process(course) as (_, output):
        work = courses.changed(STOCK, double=SPY)
        courses.write_notebook(home / "ps/a.ipynb", work)
        program(home, "nbgrader", "submit", "ps", "--student=spy")
        wait_for(lambda: "spy: 1 of 2" in output())
    program(home, "nbgrader", "fetch_feedback", "ps")
    (page,) = home.glob("ps/feedback/*/a.html")
    assert "1 / 2" in page.read_text()
    assert "try 1 of 5" in page.read_text()
    assert "7319" not in page.read_text()


@pytest.mark.slow
def test_work_that_hangs_delays_nobody_else_and_is_answered_once(course):
    configure(course, 'limits = {"wall_seconds": 600}')
    asleep = "def penalty(w, strength):\n    import threading\n    threading.Event().wait()"
    hanging = hand_in(course, "ann", RIGHT | {"penalty": asleep})
    beside = hand_in(course, "ben", WRONG)  # in the same round
    with in_a_thread(course, jobs=2) as lines:
        assert "4 / 10" in answer_to(course, beside)
        assert "8 / 10" in ask(course, "cleo", RIGHT)
        assert exported(course)["ann"]["score"] == ""
        assert not released_page(course, hanging).exists()
    assert not [line for line in lines if "ann" in line]

    configure(course, 'limits = {"wall_seconds": 2}')  # which outlasts a round
    with in_a_thread(course) as lines:
        assert "try 1 of 3" in answer_to(course, hanging)
    assert sum("ann" in line for line in lines) == 1


@pytest.mark.slow
def test_ctrl_c_stops_it_even_if_tidying_up_then_fails(course, monkeypatch):
    def interrupted(*arguments, **options):
        try:
            raise KeyboardInterrupt
        finally:
            stop.set()
            raise RuntimeError("The connection is spoilt.")

    stop = Event()
    monkeypatch.setattr("autograder.workflow.watch.collect", interrupted)
    hand_in(course, "ann", RIGHT)
    with pytest.raises(KeyboardInterrupt):
        watch(load_course(course), stop=stop, report=print, jobs=1)
