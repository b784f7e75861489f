"""The process that runs student code: start it, confine it, limit it, call into it.

Start at `supervisor.py`. It and `process.py` and `launcher.py` run in the worker. `parent.py` and
`warmup.py` are the warm parent, which forks each student's process, `child.py`. The worker and the
child exchange `messages.py` over `channel.py`.
"""
