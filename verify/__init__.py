"""The independent verifier; see docs/checking.md.

It was written from the docs alone, uses only the standard library, and runs on Python 3.9 and later.

- `claims` follows the steps of docs/checking.md, and `command` prints the verdict.
- Each problem has a module with its rules, and its bound is there or in `PROBLEM_bound`. `problems` lists them.
- `files` and `schema` read the input, `exact` does the rounding, and `guards` rejects.
- `documents`, `usage`, `machines` and `curves` hold what several problems share.
"""
