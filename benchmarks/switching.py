"""Lets a baseline start from its own defaults, and not from those tuned for another learner."""

import json
from collections.abc import Sequence

from motorloop.config.loading import Request, find_config
from motorloop.config.parsing import read_file, read_overrides
from motorloop.config.validation import to_flat


def on_own_defaults(config: str, words: Sequence[str]) -> list[str]:
    """`words`, and overrides that undo what their `learner.name` would keep of the config."""
    given, tree = read_overrides(words), read_file(find_config(config))
    if "learner.name" not in given:
        return list(words)
    bare = Request.read(tree | {"learner": {"name": given["learner.name"]}}, {})
    usual = to_flat(bare.resolve(accelerator=False))
    kept = (f"learner.{key}" for key in tree.get("learner", ()))
    undone = [key for key in kept if key in usual and key not in given]
    return [*words, *(f"{key}={json.dumps(usual[key])}" for key in undone)]
