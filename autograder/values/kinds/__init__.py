"""One class for each kind of value. `values/table.py` lists them."""
