"""The keys of a class of settings, with all that is said of each."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from docgen import descriptions
from docgen.defaults import default_of
from docgen.shapes import Shape, shape_of_field
from motorloop.config.keys import KINDS

# These two are read before the schema is, so they are no class's fields.
PRESET_MEANS = (
    "This names a recipe of defaults, which your own keys still overrule, and `null` removes a "
    "file's. A run stores the keys that it sets, and not its name."
)
ACCELERATOR_MEANS = (
    "This section can hold any keys, which apply only on a GPU or TPU. Its `train.num_envs` is the "
    "widest that the run may be."
)
CHOOSES = {
    "task.name": "This chooses the task, and with it the other keys of this section.",
    "controller.name": "This chooses the network, and with it the other keys of this section.",
    "learner.name": "This chooses the learner, and with it the other keys of this section.",
    "data.source": "This chooses where the movements come from, and with it the other keys here.",
}


class Key(NamedTuple):
    name: str  # in full, with dots
    meaning: str
    default: str
    shape: Shape


def keys_of(kind: Any, prefix: str, owner: Any = None) -> Iterator[Key]:
    """Its own, without those inside them or the one that chooses it. `prefix` ends in a dot."""
    for name, field in kind.model_fields.items():
        if (key := prefix + name) not in KINDS:
            default = default_of(key, field, owner or kind)
            yield Key(key, descriptions.of_field(kind, name), default, shape_of_field(kind, name))


def inside(key: Key) -> Iterator[tuple[str, Any]]:
    """The prefix and the class of each group of keys within a key."""
    return ((f"{key.name}{way}.", kind) for way, kind in key.shape.inner)
