"""The report card's section of a run's page."""

from collections.abc import Mapping
from typing import Any

from motorloop.analysis._tangling import typical_tangling
from motorloop.evaluation.card.advice import SHOWN, written
from motorloop.evaluation.card.gathering import report_card
from motorloop.reports.markup import Html, table, tag
from motorloop.runs.opening import OpenedRun
from motorloop.runs.rollouts import read_rollouts

MEANINGS = (
    "A controller can follow its target closely and still move as no animal does. Excess "
    "activation is the muscles' mean activation over the least that gives the same torques. Ripple "
    "is the share of the commands' variance that is much faster than the movement. Tangling, in "
    "s⁻², is high where like states move in unlike ways."
)


def card_of(run: OpenedRun, metrics: Mapping[str, Any]) -> dict[str, Any]:
    """An evaluation that has no card gets one from its saved rollouts, which are left alone."""
    return metrics.get("card") or report_card(
        run.config, run.setup, read_rollouts(run.folder.evaluation), typical_tangling
    )


def card_section(run: OpenedRun, metrics: Mapping[str, Any]) -> list[Html]:
    card = card_of(run, metrics)
    rows = (
        (
            title[0].upper() + title[1:],
            written(key, card[key]),
            written(key, card["limits"].get(key)),
        )
        for key, (title, _) in SHOWN.items()
    )
    basis = f"The card is measured on {card['trials']:,} of {len(metrics['conditions']):,} trials"
    basis += f", without {card['diverged']:,} that diverged." if card["diverged"] else "."
    verdict = [tag("p", tag("strong", warning)) for warning in card["warnings"]]
    if card["trials"] and not verdict:
        verdict = [tag("p", "Nothing on the card is over its limit.")]
    return [
        *verdict,
        table(["Measure", "This run", "Limit"], rows),
        tag("p", f"{MEANINGS} {basis}"),
    ]
