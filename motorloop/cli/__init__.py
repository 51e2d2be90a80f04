"""The `motorloop` command."""

from motorloop.cli.commands import main

__all__ = ["main"]
