"""What code defines, reads and imports, and what is a stub. Nothing here runs that code.

Every other folder asks this one, so that two spellings of one answer are never told apart.

| Module | Answers |
|---|---|
| `statements` | where a cell's statements are, even around a syntax error |
| `names` | what one statement binds, changes, reads, imports and checks |
| `stubs` | whether a statement is a stub, or is still the course's own |
| `cells` | the same of a whole cell |
| `dataflow` | what an answer is computed from, and what may change it later |
| `scopes` | what a dotted name stands for, through aliases and imports |
| `definitions` | which lines of an author's file make up one answer |
| `shapes` | what stays the same when code is renamed, laid out anew or padded |
| `compiled` | what a function that is already compiled reads |
| `lines` | what each line of a function reads and sets, and what lets it run |
| `mutations` | which small changes the audit makes to it |
| `repairs` | which of those, and which others, might mend it |
| `flaws` | which lines cannot do what they seem meant to |
"""
