"""The grading page that `autograder serve` starts. It calls `workflow/`, and holds no rule.

`server` lists the pages and listens. Every request passes the guards in `base`, which ask `logins`
who sent it. `marking` is the marking screen, `pages` the rest, and `steps` runs the long commands.
"""
