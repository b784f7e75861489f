"""The names of files in the zip, which both its writer and its runner need."""

COURSE = "course"  # a course of one assignment
OUTLINE = "outline.msgpack"  # the examples as they were drawn on the instructor's machine
MAY_RUN_UNCONFINED = "may-run-unconfined"  # present if the zip was made with --unconfined
TIMEOUT = "timeout-minutes"  # after which Gradescope ends a run, and gives it 0
