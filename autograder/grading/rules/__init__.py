"""Rules on how an exercise may be written, such as "no loops" or "do not call np.linalg".

They are judged from the source, outside the student's process, so no code can forge the verdict.
`rule` reads an author's rules.toml, `search` follows an exercise through its aliases and helpers,
and `verdict` turns a breach into a result.
"""
