"""Runs the espst command whose name this module was called by. The names are links to it."""

from espst.bin.main import by_name

if __name__ == "__main__":
    by_name()
