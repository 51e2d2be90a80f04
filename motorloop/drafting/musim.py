"""The keys for a µSim checkout, from its own config."""

from pathlib import Path

from motorloop.config.presets import PRESET
from motorloop.drafting.draft import Draft
from motorloop.musim.checkout import checkout_root
from motorloop.musim.translation import translate

CONFIG_FILE, RECIPE = "configs.txt", "fast"
COMMENTS = {
    "data.rate": "µSim's files state no rate. It plays one sample for each step of the physics, as "
    "this does. To play by time, give the true rate in Hz, and task.playback.",
    "data.scale": "µSim's trajectory_scaling: the units of the kinematics in one metre.",
    "data.center": "µSim's center, in metres.",
    "task.senses": "What µSim's switches for feedback turn on.",
}


def draft_checkout(draft: Draft, config: Path) -> Path:
    """Gives the checkout's root, from which the paths start."""
    settings, _, _ = translate(config, {PRESET: RECIPE})
    comment = (
        f"The model, data and senses are those of {config.name}. This replaces its reward, "
        "learner, penalties and budget, which are far slower."
    )
    draft.set(PRESET, RECIPE, comment)
    for key, value in settings.items():
        if value is not None and key != "data.root":
            draft.set(key, value, COMMENTS.get(key, ""))
    return checkout_root(config)
