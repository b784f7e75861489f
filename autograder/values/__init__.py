"""The kinds of value: how each crosses between processes, compares and prints.

`table.py` lists the kinds, and each is one class in `kinds/`. The rest of the program uses them
through `wire` (bytes), `compare` and `printing`, so those three cannot disagree.

To add a kind, subclass `kind.Kind` in `kinds/`, and add it to the table. The tests then ask for a
sample of it in `tests/values/drawn.py`. A near relative of a kind, as a range is of a list, needs
only an entry in `conversions.py`.
"""
