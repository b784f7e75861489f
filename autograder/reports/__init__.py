"""Turns results into what people read: text for the terminal, pages, notebooks and JSON.

`feedback` writes the feedback page, `class_report` the TA's report, and `formgrader` the notebook
in which a TA grades by hand. Their HTML is in `templates/`, which `pages` fills in.
"""
