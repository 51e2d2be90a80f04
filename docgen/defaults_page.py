"""The page of the defaults that depend on other choices. Its values come from the loader."""

from collections.abc import Iterator

from docgen.defaults import DATA_CASES, built_in, of_learner, sized_keys
from docgen.descriptions import described
from docgen.markdown import Page, literal, quoted, table
from motorloop.builders.body import PHYSIOLOGICAL_KEYS, resolve
from motorloop.config.loading import Request, shipped_configs
from motorloop.config.parsing import Flat
from motorloop.config.presets import PHYSIOLOGICAL, PHYSIOLOGICAL_FROM_REWARDS, PRESETS, RECEPTORS
from motorloop.config.sources import source_defaults
from motorloop.config.validation import to_flat

ORDER = (
    "Later layers win: a key's own default, the learner's, the data's, the preset's, your file, "
    "its `accelerator` section on a GPU or TPU, and last the `key=value` words of the command "
    "line. The body sizes only keys that you have not set. `RUN/config.yaml` is the result, with "
    "every key."
)
ON_AN_ACCELERATOR = (
    "The three periods are 1/40, 1/20 and 1/4 of these budgets. On a CPU they stay so, whatever "
    "`train.max_steps` you give. On an accelerator they follow the final budget, and a run of "
    "under 400 iterations has fewer evaluations. There, what you leave unset also follows from "
    "the usual number of iterations, and `motorloop check CONFIG --device gpu` shows the result."
)
BY_BODY = (
    "L is the limb's size: its longest lever from a joint, up to 0.6 m. The first table applies "
    "with the sources `markers`, `angles` and `trials`, and under `preset: physiological`. The "
    "second applies only under that preset. Delays are rounded to whole commands, and last at "
    "least one."
)
RULES = {
    "task.reward_widths": "[0.06 L, 0.012 L]. Under `physiological`, a learner that uses rewards "
    "has 0.24 L before these.",
    "task.difference_width": "0.05 L",
    "task.error_bound": "0.4 L",
    "task.action_repeat": "A command every 10 ms, or 5 ms if L is under 5 cm. A pattern of "
    "`stimulation` lasts four times as long.",
    "task.success_radius": "0.03 L, for `stimulation`",
    "task.proprioceptive_delay": "0.02 s × √(L / 0.3 m)",
    "task.command_delay": "0.01 s × √(L / 0.3 m)",
    "task.reflex_delay": "0.01 s × √(L / 0.3 m)",
    "task.tolerance": "0.004 L",
    "task.vary.shift": "0.02 L",
    "task.vary.load": "2.5 N for each kg of the limb, up to 5 kg",
}
PURPOSES = {
    "fast": "It trains by backpropagation through the body. On µSim's `configs.txt`, it keeps the "
    "model, data and senses, and replaces the settings of training.",
    "feedforward": "The muscles get a plan of least effort, and a small network learns to correct "
    "it. It senses the joints' speeds, and the target as under `physiological`. It is for many "
    "muscles under measured loads, as in a walk.",
    "relaxed": "It makes activation costly, so that muscles work no harder than they must. It is "
    "for tracking.",
    PHYSIOLOGICAL: "It gives the controller an animal's receptors, delays, noise and dislike of "
    "effort. It is for tracking.",
}
MORE_PHYSIOLOGY = (
    "It also sets the keys that [follow from the body](#by-body). `task.senses` becomes "
    f"{quoted(RECEPTORS)} and the senses that tell of the target. Those are as [for the "
    "data](#by-data) or, for other sources, `difference` and `preview`; with `task.wait` they "
    "are `position`, `goal`, `go` and `condition`. `task.vary.size` is `[0.9, 1.1]`, unless the "
    "source is `markers` or `trials`. A learner that uses rewards gets these in place of the "
    "above:"
)


def _values(flat: Flat) -> str:
    return table(["Key", "Value"], ([f"`{key}`", literal(value)] for key, value in flat.items()))


def _by_learner() -> str:
    alike: dict[tuple[str, ...], list[str]] = {}
    for name, learner in built_in("learner").items():
        sizes = (of_learner(learner, accelerator) for accelerator in (False, True))
        cells = (f"{own[f'train.{key}']:,}" for own in sizes for key in ("num_envs", "max_steps"))
        alike.setdefault(tuple(cells), []).append(name)
    headers = ["Learner", "`num_envs` on a CPU", "`max_steps`", "On an accelerator", "`max_steps`"]
    return table(headers, ([quoted(names), *cells] for cells, names in alike.items()))


def _by_data() -> Iterator[str]:
    rows = (
        [case, ", ".join(f"`{key}`: {literal(x)}" for key, x in source_defaults(given).items())]
        for case, given in DATA_CASES.items()
    )
    yield table(["`data.source`", "Defaults"], rows)
    yield "With either event, an episode may last 3 s more than `data.window`, or else 13 s."


def _by_body() -> Iterator[str]:
    request = Request.read({"preset": PHYSIOLOGICAL, "learner.name": "bptt"}, {})
    arm = to_flat(resolve(request, accelerator=False))
    sized = dict.fromkeys(key for task in built_in("task").values() for key in sized_keys(task))
    yield BY_BODY
    for keys in (sized, [f"task.{key}" for key in PHYSIOLOGICAL_KEYS]):
        rows = (
            [
                f"`{k}`",
                described(RULES.get(k), f"the rule of {k}"),
                literal(arm[k]) if k in arm else "",
            ]
            for k in keys
        )
        yield table(["Key", "Default", "On the built-in arm"], rows)


def _by_preset() -> Iterator[str]:
    yield "A preset sets only those of its keys that your task, network and learner have."
    for name, keys in PRESETS.items():
        yield from (f"### `{name}`", described(PURPOSES.get(name), f"preset {name}"), _values(keys))
        if name == PHYSIOLOGICAL:
            yield from (MORE_PHYSIOLOGY, _values(PHYSIOLOGICAL_FROM_REWARDS))


def _shipped() -> str:
    rows = []
    for name, path in shipped_configs().items():
        first = path.read_text(encoding="utf-8").partition("\n")[0]
        rows.append([f"`{name}`", described(first[1:] * first.startswith("#"), path.name)])
    return table(["Config", "What it trains"], rows)


def page() -> Page:
    parts = [
        ORDER,
        *("## By learner", _by_learner(), ON_AN_ACCELERATOR),
        *("## By data", *_by_data()),
        *("## By body", *_by_body()),
        *("## By preset", *_by_preset()),
        *("## Shipped configs", "Any of these names can stand for a config's file.", _shipped()),
    ]
    about = "The defaults that follow from the learner, the device, the data, the body or a preset."
    return Page("defaults.md", "Defaults and presets", about, parts)
