"""The steps of a term, one function each. Every command and button calls these."""
