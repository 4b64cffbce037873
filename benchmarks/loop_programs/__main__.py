"""Run one program, and give the seconds of its `main` on the last line."""

import importlib
import sys
from time import perf_counter

program = importlib.import_module(sys.argv[1])
start = perf_counter()
program.main()
print(perf_counter() - start)
