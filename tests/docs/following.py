"""Reads a page's fenced blocks, and carries them out as a reader would."""

import re
import runpy
import shlex
import textwrap
from pathlib import Path

from motorloop.cli import main

FENCED = re.compile(r"(?ms)^( *)```(\w*)[^\n]*\n(.*?)^\1```")
SAVED_AS = re.compile(r"# (\S+\.(?:yaml|py))\n")
STOPS = "# this stops"


def fenced(page):
    found = FENCED.findall(page.read_text(encoding="utf-8"))
    return [(language, textwrap.dedent(text)) for _, language, text in found]


def blocks(page, *languages):
    return [text for language, text in fenced(page) if language in languages]


def follow(page, budget=()):
    """In the working folder. `budget` is laid over every config that is trained."""
    for language, text in fenced(page):
        if saved := SAVED_AS.match(text):
            Path(saved[1]).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(text, {})
        elif language == "sh":
            for line in text.replace("\\\n", " ").splitlines():
                run(line, budget)


def run(line, budget):
    program, *words = shlex.split(line, comments=True)
    if program == "python":
        (script,) = words
        runpy.run_path(script, run_name="__main__")
    else:
        assert program == "motorloop", line
        status = main([*words, *budget] if words[0] == "train" else words)
        assert status == (2 if STOPS in line else 0), line
