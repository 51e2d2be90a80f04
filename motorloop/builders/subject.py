"""Turns `model.scale` into the inputs of OpenSim's Scale tool, and its results into notices."""

import xml.etree.ElementTree as ET
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np

from mjx_envs.bodies.model import LoadedModel
from mjx_envs.bodies.osim.reading import read_document
from mjx_envs.bodies.osim.scaling import WITHOUT_SETUP, Scaled, load_scaled, scaled
from mjx_envs.core.errors import MotorloopError, some
from motorloop.config.scaling import Subject
from motorloop.data.formats import trc
from motorloop.data.formats.external_loads import is_word, located, text_of
from motorloop.data.formats.opensim_setup import part_of
from motorloop.data.preparation.alignment import axes_from_words
from motorloop.data.preparation.clips import about
from motorloop.data.reading import read_recording
from motorloop.data.recording import METRES

KEY = "model.scale"
MOST_INPUT_BYTES = 2**26
LARGE_ERROR = 0.04  # m RMS; twice what a careful scaling of a person leaves
ODD_FACTOR = 2.5
BLANK = f"""<OpenSimDocument Version="40000"><ScaleTool name="{WITHOUT_SETUP}">
<ModelScaler><scaling_order>measurements</scaling_order>
<preserve_mass_distribution>true</preserve_mass_distribution></ModelScaler>
<MarkerPlacer><apply>true</apply></MarkerPlacer></ScaleTool></OpenSimDocument>"""

Find = Callable[[str, str], Path]  # a key's file, from the key and its value


def load_subject(
    generic: Path, subject: Subject, find: Find, load: Callable[[Path], LoadedModel]
) -> LoadedModel:
    job = _Job(generic, subject, find)
    result = scaled(generic, job.root, job.inputs)
    loaded = load_scaled(generic, result, load)
    said = (*dict.fromkeys(job.notices), *_report(generic, result), *loaded.notices)
    return replace(loaded, notices=said)


class _Job:
    """A setup that reads only its own copies of the user's files."""

    def __init__(self, generic: Path, subject: Subject, find: Find):
        self.inputs, self.notices = dict[str, bytes](), list[str]()
        self._subject, self._find = subject, find
        self._path = find(f"{KEY}.setup", subject.setup) if subject.setup else generic
        with about(self._path):
            self.root = read_document(self._path) if subject.setup else ET.fromstring(BLANK)
            tool = part_of(self.root, "ScaleTool")
        maker = _child(tool, "GenericModelMaker")
        named = PureWindowsPath(text_of(maker, "model_file")).name
        if named and named.lower() != generic.name.lower():
            self.notices.append(
                f"Warning: {self._path.name} is for {named}, but is used on {generic.name}."
            )
        _child(maker, "model_file").text = ""
        for part in tool.iter():
            if written := part.get("file"):
                part.set("file", self._copy(self._located(written, part.tag)))
        if subject.mass:
            _child(tool, "mass").text = repr(subject.mass)
        if markers := self._file(maker, "marker_set_file", "markers"):
            with about(markers):
                part_of(read_document(markers), "MarkerSet")
            _child(maker, "marker_set_file").text = self._copy(markers)
        for step in (*tool.findall("ModelScaler"), *tool.findall("MarkerPlacer")):
            with about(self._path):
                is_off = is_word(step, "apply", "false")
            if not is_off:
                self._give_trial(step)

    def _give_trial(self, step: ET.Element) -> None:
        if angles := self._file(step, "coordinate_file"):
            _child(step, "coordinate_file").text = self._copy(angles)
        if step.tag == "ModelScaler" and "measurements" not in text_of(step, "scaling_order"):
            return
        if static := self._file(step, "marker_file", "static"):
            window = self._subject.time or text_of(step, "time_range").split()
            content, (start, end) = _static_trial(static, self._subject, window)
            _child(step, "marker_file").text = self._add(content, ".trc")
            _child(step, "time_range").text = f"{start!r} {end!r}"
        elif step.tag == "MarkerPlacer":
            raise MotorloopError(f"{self._path} names no static trial; give {KEY}.static.")

    def _file(self, parent: ET.Element, tag: str, key: str = "") -> Path | None:
        if given := getattr(self._subject, key, None):
            return self._find(f"{KEY}.{key}", given)
        return self._located(written, tag) if (written := text_of(parent, tag)) else None

    def _located(self, written: str, tag: str) -> Path:
        with about(self._path):
            path, is_moved = located(written, self._path.parent, tag)
        self.notices += [f"{written} is not on this machine, so {path} is used."] * is_moved
        return path

    def _copy(self, path: Path) -> str:
        if path.stat().st_size + sum(map(len, self.inputs.values())) > MOST_INPUT_BYTES:
            raise MotorloopError(f"{path}: a setup's files may total {MOST_INPUT_BYTES >> 20} MiB.")
        return self._add(path.read_bytes(), path.suffix.lower())

    def _add(self, content: bytes, suffix: str) -> str:
        self.inputs[name := f"input{len(self.inputs)}{suffix}"] = content
        return name


def _child(parent: ET.Element, tag: str) -> ET.Element:
    found = parent.find(tag)
    return ET.SubElement(parent, tag) if found is None else found


def _static_trial(
    path: Path, subject: Subject, window: tuple[float, float] | list[str]
) -> tuple[bytes, tuple[float, float]]:
    """As a TRC in the model's axes, and the times that OpenSim is to average."""
    recording = read_recording(path, "markers")
    unit = subject.unit or recording.unit or ""
    metres = METRES.get(unit) if isinstance(unit, str) else unit
    with about(path):
        if metres is None:
            raise MotorloopError(f"it states no unit of length; give {KEY}.unit.")
        if recording.values.shape[-1] != 3:
            raise MotorloopError("a static trial must be in 3-D.")
        time = np.arange(len(recording.values)) if recording.time is None else recording.time
        try:
            start, end = map(float, window or time[[0, -1]])
        except ValueError:
            raise MotorloopError(f"its <time_range> is not two numbers: {window}.") from None
        if start > time[-1] or end < time[0]:
            raise MotorloopError(
                f"it lasts from {time[0]:g} to {time[-1]:g} s, and has no frame from {start:g} to "
                f"{end:g} s. Give {KEY}.time."
            )
    values = metres * recording.values @ axes_from_words(subject.axes).T
    names = [name.rpartition(":")[2] for name in recording.names]  # C3D puts the subject first
    return trc.written("static.trc", names, time, values, recording.rate or 1.0), (start, end)


def _report(generic: Path, result: Scaled) -> Iterator[str]:
    alike: dict[str, list[str]] = {}
    for body, factors in result.factors.items():
        words = " × ".join(f"{x:.3f}" for x in (factors if np.ptp(factors) else factors[:1]))
        between = f" ({' to '.join(result.pairs[body])})" if body in result.pairs else ""
        alike.setdefault(words + between, []).append(body)
    listed = "; ".join(f"{some(bodies, 12)} {words}" for words, bodies in alike.items())
    yield f"OpenSim scaled {generic.name} to {result.mass:.1f} kg, by these factors: {listed}."
    if all(factors == [1, 1, 1] for factors in result.factors.values()):
        yield "Warning: scaling changed the size of no body."
    if odd := [
        b for b, x in result.factors.items() if not 1 / ODD_FACTOR < np.mean(x) < ODD_FACTOR
    ]:
        yield (
            f"Warning: scaling changed {some(odd)} over {ODD_FACTOR} times. Check the static "
            "trial's unit, and the names of its markers."
        )
    if result.unmeasured:
        yield (
            "Warning: these measurements scaled nothing, since the model or the static trial "
            f"lacks one of their markers, or has a gap in it: {some(result.unmeasured, 12)}."
        )
    if result.error:
        rms, largest, marker = result.error
        yield (
            f"{'Warning: in' if rms > LARGE_ERROR else 'In'} the static pose, the markers were "
            f"{1000 * rms:.1f} mm RMS from the model's, and at most {1000 * largest:.1f} mm "
            f"({marker}). The model's were then moved onto them."
        )
