"""Makes nbgrader's commands and the formgrader's buttons call our workflow.

`takeover` is the way in. It leads each of nbgrader's programs to a function of `steps`, through the
classes of `plugins` where nbgrader has a setting for that. `lists` corrects what the formgrader
shows, and `formgrader` starts it.
"""
