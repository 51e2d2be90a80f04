"""Every command and piece of YAML that the docs show is still one that Motorloop takes."""

import argparse
import re
import runpy
import shlex
import sys
from contextlib import suppress
from itertools import groupby, product
from pathlib import Path

import pytest
import yaml

from docgen.defaults import built_in
from mjx_envs.core.errors import MotorloopError
from motorloop.analysis.run import wanted_analyses
from motorloop.api.training import _axes
from motorloop.cli.commands import config_and_overrides, parse
from motorloop.config.keys import KINDS
from motorloop.config.loading import DEFAULT_CONFIG, PATH_KEYS, Request, shipped_configs
from motorloop.config.parsing import read_overrides
from motorloop.evaluation.experiments.reading import read_experiments
from tests.conftest import REPOSITORY
from tests.docs.editor import Yaml12, complaints
from tests.docs.following import blocks

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]
SHELLS = ("", "sh", "bash", "shell", "console")
OURS = re.compile(r"motorloop|train\.py|benchmarks/\S+\.py")


def commands_in(block):
    """Each as its words, from the program on. Whatever launches it, or a pipe, is left out."""
    for line in filter(OURS.search, block.replace("\\\n", " ").splitlines()):
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        for _, run in groupby(lexer, lambda word: set(word) <= set("&|;<>()")):
            words = list(run)
            starts = [index for index, word in enumerate(words) if OURS.fullmatch(word)]
            if starts and not {"cd", "git", "pip", "install"} & {*words[: starts[0]]}:
                yield words[starts[0] :]


def fragment_complaints(tree):
    """A fragment need not name the kinds of part that its keys belong to."""
    found = []
    for section, keys in groupby(sorted(tree), lambda key: key.partition(".")[0]):
        own = {key: tree[key] for key in keys}
        chooser = next((key for key in KINDS if key.startswith(f"{section}.")), None)
        is_named = chooser in own or {"name", "source"} & {*((chooser and own.get(section)) or ())}
        options = [{chooser: kind} for kind in built_in(section)] if chooser else [{}]
        if section == "accelerator":
            found += fragment_complaints(own[section])
        elif all(complaints(own | kind) for kind in ([{}] if is_named else options)):
            found += complaints(own)
    return found


def check_config(config, axes, has_plugin):
    """A user's own file is not at hand, so only the keys that are laid over it can be checked."""
    is_ours = config in shipped_configs() or config.startswith(("configs/", "examples/"))
    is_placeholder = config.isupper() or Path(config).suffix in (".yaml", ".yml", ".txt")
    if not is_ours and not is_placeholder:
        raise MotorloopError(f"'{config}' is not a shipped config")
    for choice in product(*(axis[:3] for axis in axes)):
        overrides = {key: value for one in choice for key, value in one.items()}
        if is_ours:
            Request.read(REPOSITORY / config if "/" in config else config, overrides, has_plugin)
        elif config.endswith(".txt"):  # µSim's own keys have no dots
            assert not fragment_complaints({k: x for k, x in overrides.items() if "." in k})
        elif wrong := fragment_complaints(overrides):
            raise MotorloopError(wrong[0])


def check_benchmark(script, words, patch):
    """Runs it as far as the reading of its arguments."""

    class ParsedError(Exception):
        pass

    def parse_and_stop(parser, *_):
        real(parser, words)
        raise ParsedError

    real = argparse.ArgumentParser.parse_args
    with patch.context() as inside, pytest.raises(ParsedError):
        inside.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
        inside.setattr(sys, "argv", [script, *words])
        inside.syspath_prepend((REPOSITORY / script).parent)
        if ".parse_args(" not in (REPOSITORY / script).read_text(encoding="utf-8"):
            raise ParsedError  # it has no parser of its own to stop at
        runpy.run_path(str(REPOSITORY / script), run_name="__main__")


def check_command(words, patch):
    program, *words = words
    if program.startswith("benchmarks/"):
        return check_benchmark(program, words, patch)
    words = ["train", *words] if program == "train.py" else words
    if {"--help", "--version"} & {*words}:
        return None
    arguments = parse(words)
    wanted_analyses(getattr(arguments, "only", ()))
    if words[0] == "sweep":
        check_config(
            arguments.config, _axes(arguments.words, arguments.config), bool(arguments.plugin)
        )
    elif words[0] in ("train", "check"):
        named = [arguments.config] if words[0] == "check" else []
        config, overrides = config_and_overrides(named + arguments.words)
        config = config or ("RUN" if arguments.resume else DEFAULT_CONFIG)
        check_config(config, [[read_overrides(overrides, PATH_KEYS)]], bool(arguments.plugin))
    return None


def yaml_complaints(text, folder):
    """It may be a config or a part of one, a paradigm file, or an experiment file."""
    (path := folder / "fragment.yaml").write_text(text, encoding="utf-8")
    with suppress(MotorloopError):
        if all(read_experiments(path, ()).values()):
            return []
    tree = yaml.load(text, Yaml12)
    return fragment_complaints(tree) if complaints({"paradigm": tree}) else []


def label(page):
    return page.relative_to(REPOSITORY).as_posix()


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, *SHELLS, "yaml")], ids=label)
def test_a_page_shows_only_what_works(page, monkeypatch, tmp_path):
    for block in blocks(page, *SHELLS):
        for words in commands_in(block):
            print(shlex.join(words))  # shown on failure
            check_command(words, monkeypatch)
    for block in blocks(page, "yaml"):
        assert not yaml_complaints(block, tmp_path), block


def test_the_commands_are_found():
    block = "a && srun motorloop train x 'b=[1, 2]' \\\n --out r > log # motorloop no\ncd motorloop"
    assert list(commands_in(block)) == [["motorloop", "train", "x", "b=[1, 2]", "--out", "r"]]
    assert sum(len([*commands_in(b)]) for page in PAGES for b in blocks(page, *SHELLS)) > 30


@pytest.mark.parametrize(
    "line",
    [
        "motorloop trian",
        "motorloop evaluate RUN --ablation vision",
        "motorloop analyze RUN --only simlarity",
        "python train.py arm_cyclin",
        "python train.py task.hodl=1",
        "motorloop check mine.yaml data.axis=1",
        "motorloop train --out RUN --resume train.extend=1",
        "motorloop sweep arm_reach learner.name=sac,ppo --out s",
        "python benchmarks/physics.py MODEL.xml --env-count 3",
        "python benchmarks/gone.py",
    ],
)
def test_a_command_that_no_longer_runs_is_caught(line, monkeypatch):
    (words,) = commands_in(line)
    with pytest.raises((MotorloopError, SystemExit, FileNotFoundError)):
        check_command(words, monkeypatch)


@pytest.mark.parametrize(
    "text", ["data: {joint: [a]}", "weak: {scale: mass, times: 2}", "taks: {}"]
)
def test_a_key_that_no_longer_exists_is_caught(text, tmp_path):
    assert yaml_complaints(text, tmp_path)
