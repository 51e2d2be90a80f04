"""The `motorloop` command."""

import argparse
import contextlib
import json
import signal
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.registry import load_plugin
from motorloop.api import checking, runs, training
from motorloop.config.loading import DEFAULT_CONFIG, shipped_configs
from motorloop.reports.blocks import show_blocks
from motorloop.reports.terminal import Terminal
from motorloop.runs.folder import CHECKPOINTS, RunFolder
from motorloop.training.stopping import Interrupted
from motorloop.version import __version__

USER_MISTAKE = 2
PURPOSE = "Train recurrent controllers to move muscle-driven bodies along recorded movements."
OVERRIDES = "keys to set over those of the config, such as seed=1"


def _add_hosts(parser: argparse.ArgumentParser) -> None:
    hosts = parser.add_argument_group("several hosts")
    hosts.add_argument(
        "--distributed", action="store_true", help="join the other tasks of a SLURM, MPI or TPU job"
    )
    hosts.add_argument(
        "--coordinator", metavar="HOST:PORT", help="without a scheduler: where process 0 listens"
    )
    hosts.add_argument("--processes", type=int, metavar="N", help="how many processes there are")
    hosts.add_argument("--process-id", type=int, metavar="I", help="which one this is, from 0")


def _join_hosts(arguments: argparse.Namespace) -> None:
    manual = (arguments.coordinator, arguments.processes, arguments.process_id)
    if not arguments.distributed and manual == (None, None, None):
        return
    import jax

    try:
        jax.distributed.initialize(*manual, coordinator_bind_address=arguments.coordinator)
    except (ValueError, TypeError) as error:
        raise MotorloopError(
            f"cannot join the other processes: {error} Outside a scheduler's job, "
            "give --coordinator, --processes and --process-id."
        ) from error


def config_and_overrides(words: list[str]) -> tuple[str | None, list[str]]:
    has_config = bool(words) and ("=" not in words[0] or Path(words[0]).is_file())
    return (words[0], words[1:]) if has_config else (None, words)


def _train(arguments: argparse.Namespace) -> None:
    config, overrides = config_and_overrides(arguments.words)
    _join_hosts(arguments)
    training.train(
        config, overrides, out=arguments.out, resume=arguments.resume, profile=arguments.profile
    )


def _sweep(arguments: argparse.Namespace) -> None:
    _join_hosts(arguments)
    training.sweep(arguments.config, arguments.words, out=arguments.out, resume=arguments.resume)


def _inspect(arguments: argparse.Namespace) -> None:
    from motorloop.api.inspecting import inspect

    found = inspect(arguments.file, kind=arguments.kind, select=arguments.select)
    if arguments.json:
        print(json.dumps(found, indent=2))
    else:
        Terminal().recording(found)


def _check(arguments: argparse.Namespace) -> None:
    result = checking.check(
        arguments.config, arguments.words, out=arguments.out, device=arguments.device
    )
    if arguments.json:
        print(json.dumps(result, indent=2))
    else:
        Terminal().checks(result)
    if not result["ok"]:
        errors = (found["message"] for found in result["findings"] if found["level"] == "error")
        raise MotorloopError(" ".join(errors) if arguments.json else "training would stop.")


def _evaluate(arguments: argparse.Namespace) -> None:
    folder, terminal = RunFolder(arguments.run), Terminal()
    names = ("out", "experiment", "ablate", "paradigm", "video")
    options = {name: getattr(arguments, name) for name in names}
    if arguments.view:
        if any(options.values()) or arguments.checkpoint != "best":
            raise MotorloopError("--view shows the run as it is and saves nothing; give it alone")
        runs.view(folder.path)
        return
    results = runs.evaluate(folder.path, checkpoint=arguments.checkpoint, **options)
    if arguments.paradigm:
        show_blocks(terminal, results)
    elif arguments.experiment or arguments.ablate:
        terminal.experiments(results, arguments.out or folder.experiments)
    else:
        terminal.scores(results, arguments.out or folder.evaluation)
        show_blocks(terminal, results.get("paradigm"))
    if arguments.video:
        terminal.say("The video is video.mp4, beside the rollouts.")


def _pairs(words: Sequence[str]) -> dict[str, list[str]]:
    """From words like CHANNEL=MUSCLE,MUSCLE."""
    pairs: dict[str, list[str]] = {}
    for word in words:
        channel, _, muscles = word.rpartition("=")
        if not channel or not muscles:
            raise MotorloopError(f"--pair takes CHANNEL=MUSCLE[,MUSCLE], not '{word:.200}'")
        pairs.setdefault(channel.strip(), []).extend(name.strip() for name in muscles.split(","))
    return pairs


def _analyze(arguments: argparse.Namespace) -> None:
    result = runs.analyze(
        arguments.run,
        emg=arguments.emg,
        trials=arguments.trials,
        area=arguments.area,
        only=arguments.only,
        reference=arguments.reference,
        pair=_pairs(arguments.pair),
    )
    area = result.get("area")
    Terminal().analysis(result, RunFolder(arguments.run).areas / area if area else arguments.run)


def _report(arguments: argparse.Namespace) -> None:
    Terminal().say(f"Saved {runs.report(arguments.run, *arguments.words, out=arguments.out)}")


def _new(arguments: argparse.Namespace) -> None:
    from motorloop.api.starting import new

    for line in new(arguments.folder, arguments.out):
        Terminal().say(line)


def _examples(arguments: argparse.Namespace) -> None:
    from motorloop.api.starting import examples

    for line in examples(arguments.out):
        Terminal().say(line)


def _export(arguments: argparse.Namespace) -> None:
    folders = {"musim": arguments.musim, "opensim": arguments.opensim}
    paths = runs.export(
        arguments.run, **folders, overwrite=arguments.overwrite, experiment=arguments.experiment
    )
    places = " and ".join(dict.fromkeys(str(path.parent) for path in paths))
    Terminal().say(f"Saved {len(paths)} files in {places}")


def _benchmark(arguments: argparse.Namespace) -> None:
    from motorloop.api.benchmarking import benchmark
    from motorloop.reports.benchmark import as_markdown, show

    out = arguments.out
    if out.is_dir() or not out.parent.is_dir():
        raise MotorloopError(f"--out takes a file in a folder that exists, not {out}")
    result = benchmark(Terminal(stderr=True).say, arguments.profile, arguments.tiny)
    if arguments.json:
        print(json.dumps(result, indent=2))
    else:
        show(Terminal(), result)
    out.write_text(as_markdown(result), encoding="utf-8")
    Terminal(stderr=True).say(f"Saved {out}")


def _add_command(
    commands: Any, name: str, purpose: str, more: str = "", **options: Any
) -> argparse.ArgumentParser:
    description = f"{purpose[0].upper()}{purpose[1:]}. {more}".strip()
    return commands.add_parser(name, help=purpose, description=description, **options)


def _add_benchmark(commands: Any) -> None:
    made = _add_command(commands, "benchmark", "measure this machine's speed, in under 10 minutes")
    made.add_argument(
        "--out", type=Path, default=Path("motorloop-benchmark.md"), metavar="FILE",
        help="where to save the tables, in Markdown; by default %(default)s",
    )  # fmt: skip
    made.add_argument("--profile", action="store_true", help="also show where a step's time goes")
    made.add_argument("--tiny", action="store_true", help="only try that every part runs")
    made.add_argument("--json", action="store_true", help="print JSON alone")
    made.set_defaults(command=_benchmark)


def _add_run_commands(commands: Any) -> None:
    def command(name: str, action: Any, purpose: str, of: str = "a run") -> argparse.ArgumentParser:
        made = _add_command(commands, name, purpose)
        made.add_argument("run", type=Path, metavar="RUN", help=f"the folder of {of}")
        made.set_defaults(command=action)
        return made

    either = "a run or of a sweep"
    evaluate = command("evaluate", _evaluate, "roll out a run's controller on every condition")
    evaluate.add_argument(
        "--out", type=Path, metavar="DIR",
        help="where to write; by default RUN/eval, RUN/experiments or RUN/paradigms/NAME",
    )  # fmt: skip
    evaluate.add_argument(
        "--experiment", type=Path, metavar="FILE", help="run the interventions in this YAML file"
    )
    evaluate.add_argument(
        "--paradigm", type=Path, metavar="FILE", help="run the blocks of trials in this YAML file"
    )
    evaluate.add_argument(
        "--ablate", nargs="+", action="extend", default=[], metavar="NAME",
        help="remove these senses or areas, or vision, proprioception or recurrent",
    )  # fmt: skip
    evaluate.add_argument(
        "--checkpoint", type=str.lower, choices=CHECKPOINTS, default="best",
        help="the controller at its best, which is the default, or as training last saved it",
    )  # fmt: skip
    evaluate.add_argument("--video", action="store_true", help="also write video.mp4")
    evaluate.add_argument(
        "--view", action="store_true", help="open MuJoCo's viewer, and follow the run as it trains"
    )

    analyze = command(
        "analyze", _analyze, "score a run or a sweep against recordings and nulls", either
    )
    analyze.add_argument("--emg", type=Path, metavar="FILE", help="EMG to use in place of data.emg")
    analyze.add_argument(
        "--trials",
        type=Path,
        metavar="FILE",
        help="the neurons' single trials, for the noise ceiling",
    )
    analyze.add_argument(
        "--reference",
        type=Path,
        metavar="FILE",
        help="another recording of the same conditions, to score as a model is",
    )
    analyze.add_argument(
        "--pair", nargs="+", action="extend", default=[], metavar="CHANNEL=MUSCLE[,MUSCLE]",
        help="the muscles under an EMG channel, which is given by name or by number from 0",
    )  # fmt: skip
    analyze.add_argument("--area", metavar="NAME", help="analyse only the units of this area")
    analyze.add_argument(
        "--only", nargs="+", action="extend", default=[], metavar="NAME",
        help="only these analyses, such as similarity, geometry, pca or fixed_points",
    )  # fmt: skip

    report = command(
        "report", _report, "write one page about a run or a sweep, or compare several runs", either
    )
    report.add_argument("words", nargs="*", metavar="OTHER", help="more runs, to compare with it")
    report.add_argument(
        "--out", type=Path, metavar="FILE.html",
        help=f"the page; by default RUN/report.html or, for several runs, {runs.COMPARISON}",
    )  # fmt: skip

    export = command("export", _export, "write a run's results as files for OpenSim or for µSim")
    export.add_argument(
        "--opensim", type=Path, metavar="DIR",
        help="write each condition's motion, activations, forces and loads here, for OpenSim",
    )  # fmt: skip
    export.add_argument(
        "--musim", type=Path, metavar="DIR",
        help="write the test data, statistics and weights here, in µSim's layout",
    )  # fmt: skip
    export.add_argument(
        "--experiment", metavar="NAME",
        help="for OpenSim, write this saved experiment in place of the run's evaluation",
    )  # fmt: skip
    export.add_argument("--overwrite", action="store_true", help="replace files that are there")


def _add_data_commands(commands: Any, configs: str) -> None:
    new = _add_command(
        commands, "new", "write a commented config from the model and recordings in a folder",
        "It says what it could not tell, and never overwrites a file.",
    )  # fmt: skip
    new.add_argument("folder", type=Path, metavar="DIR", help="the folder that holds your files")
    new.add_argument(
        "--out", type=Path, metavar="FILE.yaml", help="the config; by default in DIR, with its name"
    )
    new.set_defaults(command=_new)

    examples = _add_command(
        commands, "examples", "copy the scripts and configs that the manual uses",
        "It never overwrites a file.",
    )  # fmt: skip
    examples.add_argument(
        "--out", type=Path, default=Path("examples"), metavar="DIR",
        help="the folder that gets them; by default %(default)s",
    )  # fmt: skip
    examples.set_defaults(command=_examples)

    inspect = _add_command(commands, "inspect", "show what is read from a recording")
    inspect.add_argument("file", type=Path, metavar="FILE", help="the recording")
    inspect.add_argument(
        "--kind", type=str.lower, choices=("markers", "angles", "signals"),
        help="what to read; by default markers, if the file has them",
    )  # fmt: skip
    inspect.add_argument(
        "--select", metavar="NAME", help="the array, NWB object, subject, track or section to read"
    )
    inspect.set_defaults(command=_inspect)

    check = _add_command(
        commands, "check", "check a model and its data before any training", configs
    )
    check.add_argument("config", metavar="CONFIG", help="the config to check")
    check.add_argument("words", nargs="*", metavar="key=value", help=OVERRIDES)
    check.add_argument(
        "--out", type=Path, metavar="DIR",
        help="where to save the fitted poses and their figure; by default checks/CONFIG",
    )  # fmt: skip
    check.add_argument(
        "--device", type=str.lower, choices=checking.DEVICES,
        help="show the plan and memory of training there; it need not be at hand",
    )  # fmt: skip
    check.set_defaults(command=_check)
    for command in (inspect, check):
        command.add_argument("--json", action="store_true", help="print JSON alone")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("motorloop", description=PURPOSE)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    configs = (
        f"CONFIG is a YAML file, a µSim configs.txt, or one of: {', '.join(shipped_configs())}."
    )

    _add_data_commands(commands, configs)

    train = _add_command(
        commands,
        "train",
        "train a controller, then evaluate it",
        f"{configs} The default is {DEFAULT_CONFIG} or, when resuming, the run's own.",
        usage="motorloop train [CONFIG] [key=value ...] [options]",
    )
    train.add_argument("words", nargs="*", metavar="key=value", help=OVERRIDES)
    train.add_argument(
        "--out", type=Path, metavar="RUN", help="the run folder; by default a new one, runs/CONFIG"
    )
    train.add_argument("--resume", action="store_true", help="continue from the latest checkpoint")
    train.add_argument(
        "--profile", action="store_true", help="write a trace, and show where the time goes"
    )
    _add_hosts(train)
    train.set_defaults(command=_train)

    _add_run_commands(commands)

    sweep = _add_command(commands, "sweep", "train many seeds or settings", configs)
    sweep.add_argument("config", metavar="CONFIG", help="the config that every run starts from")
    sweep.add_argument(
        "words",
        nargs="*",
        metavar="key=a,b",
        help="values to combine, such as seed=0..9 or controller.units=64,128",
    )
    sweep.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        required=True,
        help="the folder that gets one run folder for each combination",
    )
    sweep.add_argument("--resume", action="store_true", help="continue every run")
    _add_hosts(sweep)
    sweep.set_defaults(command=_sweep)

    _add_benchmark(commands)

    for name, command in commands.choices.items():
        if name not in ("new", "examples", "inspect", "benchmark"):
            command.add_argument(
                "--plugin", type=Path, action="append", default=[], metavar="FILE.py",
                help="load your own networks, terms, senses, learners or tasks; may be repeated",
            )  # fmt: skip
    return parser


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = make_parser()
    # Argparse cannot take positional words on both sides of an option.
    arguments, later = parser.parse_known_args(argv)
    if later:
        if "words" not in arguments or any(word.startswith("-") for word in later):
            parser.error(f"unrecognized arguments: {' '.join(later)}")
        arguments.words += later
    return arguments


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            # These are about MJX's use of NumPy, which a user can do nothing about.
            warnings.filterwarnings("ignore", category=FutureWarning, module=r"mujoco\.")
            # What a plugin prints must not get into a command's JSON.
            with contextlib.redirect_stdout(sys.stderr):
                for plugin in getattr(arguments, "plugin", ()):
                    load_plugin(plugin)
            arguments.command(arguments)
    except (MotorloopError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return USER_MISTAKE
    except KeyboardInterrupt as stop:
        print(str(stop) or "Stopped.", file=sys.stderr)
        return 128 + (stop.signal_number if isinstance(stop, Interrupted) else signal.SIGINT)
    return 0
