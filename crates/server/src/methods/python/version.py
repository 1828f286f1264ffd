"""Prints the version of the installed package that the argument names."""

import sys
from importlib.metadata import version

print(version(sys.argv[1]))
