"""Runs OpenSim's Scale tool. It runs in a process of its own, in a folder of copies."""

import json
import os
import re
from pathlib import Path

import numpy as np
import opensim

from mjx_envs.bodies.osim.conversion import in_plain_words
from mjx_envs.bodies.osim.measurements import measurements
from mjx_envs.bodies.osim.scaling import SCALE_SET, SCALED_MODEL, WITHOUT_SETUP
from mjx_envs.core.errors import MotorloopError

_MARKER_ERROR = re.compile(r"marker error: RMS = (\S+), max = (\S+) \((.*)\)")
_UNMEASURED = re.compile(r"'?([^\s'][^'\n]*?)'? measurement not used")


def scale(setup: Path) -> dict[str, np.ndarray]:
    """As the bytes of JSON: the fields of `Scaled`."""
    os.chdir(setup.parent)
    opensim.Logger.removeFileSink()
    opensim.Logger.setLevelString("Info")
    opensim.Logger.addSink(log := opensim.StringLogSink())
    try:
        found = _scaled(opensim.ScaleTool(setup.name), log)
    except RuntimeError as error:
        raise MotorloopError(f"cannot be scaled by OpenSim: {in_plain_words(error)}") from None
    return {"json": np.frombuffer(json.dumps(found).encode(), np.uint8)}


def _scaled(tool: opensim.ScaleTool, log: opensim.StringLogSink) -> dict[str, object]:
    def require(has_worked: object) -> None:
        if not has_worked:
            cause = " ".join(log.getString().split())[-400:]
            raise MotorloopError(f"cannot be scaled by OpenSim, whose last words were: {cause}")

    # The three steps of `tool.run()`, which would not hand the model back.
    scaler, placer, pairs = tool.getModelScaler(), tool.getMarkerPlacer(), {}
    # A setup's own outputs may be anywhere among the user's files.
    scaler.setOutputModelFileName("Unassigned")
    scaler.setOutputScaleFileName(SCALE_SET)
    placer.setPrintResultFiles(False)
    require(model := tool.getGenericModelMaker().processModel(""))
    if tool.getName() == WITHOUT_SETUP:
        pairs = _complete(tool, model)
    else:
        model.setName(tool.getName())
    if not tool.isDefaultModelScaler() and scaler.getApply():
        require(scaler.processModel(model, "", tool.getSubjectMass()))
    if not tool.isDefaultMarkerPlacer() and placer.getApply():
        require(placer.processModel(model, ""))
    # A copy holds the parts that the original keeps in other files, and would write over.
    model.clone().printToXML(SCALED_MODEL)
    written = [path for path in map(Path, (SCALED_MODEL, SCALE_SET)) if path.is_file()]
    scales = opensim.ScaleSet(SCALE_SET) if Path(SCALE_SET).is_file() else opensim.ScaleSet()
    factors = {
        own.getSegmentName(): own.getScaleFactors().to_numpy().tolist()
        for own in map(scales.get, range(scales.getSize()))
    }
    error = _MARKER_ERROR.search(log.getString())
    return {
        "files": {path.name: path.read_text("utf-8", "replace") for path in written},
        "factors": {b.getName(): factors.get(b.getName(), [1.0] * 3) for b in model.getBodySet()},
        "mass": sum(body.getMass() for body in model.getBodySet()),
        "error": error and (float(error[1]), float(error[2]), error[3]),
        "pairs": pairs,
        "unmeasured": _UNMEASURED.findall(log.getString()),
    }


def _complete(tool: opensim.ScaleTool, model: opensim.Model) -> dict[str, tuple[str, str]]:
    """Gives a tool that has no setup file its measurements, and the same weight for each marker."""
    scaler, placer = tool.getModelScaler(), tool.getMarkerPlacer()
    recorded = opensim.TimeSeriesTableVec3(scaler.getMarkerFileName()).getColumnLabels()
    markers = [marker for marker in model.getMarkerSet() if marker.getName() in recorded]
    pairs = measurements(model, markers)
    if not pairs:
        raise MotorloopError(
            f"has {len(markers)} of the static trial's markers ({', '.join(recorded):.300}), too "
            "few to measure a body. Give a marker set that has them as model.scale.markers."
        )
    for body, pair in pairs.items():
        measurement, scale, axes = opensim.Measurement(), opensim.BodyScale(), opensim.ArrayStr()
        for axis in "XYZ":
            axes.append(axis)
        scale.setName(body)
        scale.setAxisNames(axes)
        measurement.setName(body)
        measurement.getBodyScaleSet().cloneAndAppend(scale)
        measurement.getMarkerPairSet().cloneAndAppend(opensim.MarkerPair(*pair))
        scaler.getMeasurementSet().cloneAndAppend(measurement)
    for marker in markers:
        task = opensim.IKMarkerTask()
        task.setName(marker.getName())
        task.setWeight(1.0)
        placer.getIKTaskSet().cloneAndAppend(task)
    return pairs
