"""Lists that stay short, however many trials or columns there are."""

from collections.abc import Collection, Mapping
from itertools import islice


def some(items: Collection[str], most: int = 5, between: str = ", ") -> str:
    rest = len(items) - most
    return between.join(islice(items, most)) + f"{between}and {rest:,} more" * (rest > 0)


def by_reason(reasons: Mapping[str, str], most: int) -> str:
    """A line for each reason, with the names that share it."""
    sharing: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        sharing.setdefault(reason, []).append(name)
    lines = [f"  {some(names, 12)}: {reason}" for reason, names in sharing.items()]
    unlisted = sum(map(len, list(sharing.values())[most:]))
    return "\n".join(lines[:most]) + f"\n  and {unlisted:,} more" * (unlisted > 0)
