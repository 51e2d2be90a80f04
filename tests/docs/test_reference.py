"""The generated reference and schema are up to date, and leave nothing undescribed."""

import re

import pytest

import motorloop
from docgen import descriptions, interface_pages
from docgen.defaults import built_in
from docgen.descriptions import UndescribedError
from docgen.outputs import REFERENCE, generated
from mjx_envs.core.registry import is_built_in
from mjx_envs.core.settings import Settings
from motorloop.cli.commands import make_parser
from motorloop.config.loading import Request, shipped_configs
from motorloop.config.validation import to_flat
from motorloop.musim.keys import MusimKeys


def test_the_generated_files_are_up_to_date():
    files = generated()
    stale = [path.name for path, text in files.items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "run `python -m docgen`"
    assert set(REFERENCE.glob("*.md")) <= set(files)


def settings_classes(base=Settings):
    for kind in base.__subclasses__():
        is_for_configs = (
            getattr(kind, "part_kind", "") != "critic's sense" and kind is not MusimKeys
        )
        if is_built_in(kind) and is_for_configs:
            yield kind
            yield from settings_classes(kind)


def test_every_key_has_one_or_two_sentences():
    """Found by inheritance, and so apart from the generator's own walk."""
    kinds, sources = set(settings_classes()), built_in("data").values()
    assert len(kinds) > 100
    for kind in kinds:
        for name in set(kind.model_fields) - ({"source"} if kind in sources else set()):
            text = descriptions.of_field(kind, name)
            assert re.fullmatch(r"[A-Z`].*\.", text), (kind, name)
            assert len(re.findall(r"\. [A-Z`]", text)) <= 1, (kind, name)


def test_every_key_of_every_shipped_config_is_in_the_list_of_keys():
    listed = (REFERENCE / "keys.md").read_text(encoding="utf-8")
    keys = {k for name in shipped_configs() for k in to_flat(Request.read(name, {}).resolve(False))}
    choosing = {"task.name", "learner.name", "controller.name", "data.source"}
    assert len(keys) > 200
    assert not {key for key in keys - choosing if f"[`{key}`]" not in listed}


def test_a_key_without_a_description_is_refused():
    class Bare(Settings):
        told: int = 1
        """It is described."""
        untold: int = 2

    assert descriptions.of_field(Bare, "told") == "It is described."
    with pytest.raises(UndescribedError, match=r"Bare\.untold"):
        descriptions.of_field(Bare, "untold")


def test_a_flag_without_help_is_refused(monkeypatch):
    parser = make_parser()
    parser._subparsers._group_actions[0].choices["train"].add_argument("--silent")
    monkeypatch.setattr(interface_pages, "make_parser", lambda: parser)
    with pytest.raises(UndescribedError, match="train silent"):
        interface_pages.commands()


@pytest.mark.parametrize("public", [motorloop.train, motorloop.analysis.pca])
def test_a_public_name_without_a_docstring_is_refused(monkeypatch, public):
    monkeypatch.setattr(public, "__doc__", None)
    with pytest.raises(UndescribedError, match=public.__name__):
        interface_pages.python()


@pytest.mark.parametrize(
    ("page", "key", "config", "accelerator"),
    [
        ("learner.md", "learner.decay_updates", {}, False),
        ("learner.md", "learner.replay_size", {}, True),
        (
            "learner.md",
            "learner.features",
            {"task.name": "stimulation", "learner.name": "dpg"},
            False,
        ),
    ],
)
def test_a_default_that_the_learner_sets_is_the_loaders(page, key, config, accelerator):
    value = to_flat(Request.read(config, {}).resolve(accelerator))[key]
    rows = (REFERENCE / page).read_text(encoding="utf-8").splitlines()
    assert f"`{value}`" in next(row for row in rows if row.startswith(f"| `{key}`")).split(" | ")[2]
