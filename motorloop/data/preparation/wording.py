"""A list of faults that stays short, however many trials there are."""

from collections.abc import Mapping

from mjx_envs.core.errors import some


def by_reason(reasons: Mapping[str, str], most: int) -> str:
    """A line for each reason, with the names that share it."""
    sharing: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        sharing.setdefault(reason, []).append(name)
    lines = [f"  {some(names, 12)}: {reason}" for reason, names in sharing.items()]
    unlisted = sum(map(len, list(sharing.values())[most:]))
    return "\n".join(lines[:most]) + f"\n  and {unlisted:,} more" * (unlisted > 0)
