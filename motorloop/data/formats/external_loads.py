"""OpenSim's ExternalLoads: which columns of a file of forces act on which bodies."""

import xml.etree.ElementTree as ET
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from mjx_envs.core.errors import MotorloopError
from motorloop.config.loads import MOST_FORCES, ForceColumns

MAX_BYTES = 2**22
FILTER_TAG = "lowpass_cutoff_frequency_for_load_kinematics"
KINEMATICS_TAG = "external_loads_model_kinematics_file"


class ExternalLoads(NamedTuple):
    datafile: Path
    forces: tuple[ForceColumns, ...]
    notices: tuple[str, ...]


def read(path: Path) -> ExternalLoads:
    if (size := path.stat().st_size) > MAX_BYTES:
        raise MotorloopError(f"has {size:,} bytes, and the limit is {MAX_BYTES:,}.")
    try:
        root = ET.fromstring(path.read_bytes().lstrip())
    except (ET.ParseError, LookupError, ValueError) as error:
        raise MotorloopError(f"is not well-formed XML: {error}.") from None
    loads = root if root.tag == "ExternalLoads" else root.find("ExternalLoads")
    if loads is None:
        named = text_of(root, "*/external_loads_file")
        advice = f" Give the file that it names, {named}." * bool(named)
        raise MotorloopError(f"holds no <ExternalLoads>.{advice}")
    if loads.find("objects/PrescribedForce") is not None:
        raise MotorloopError("is in the format of OpenSim 2.2. Open it in OpenSim, and save it.")
    forces, notices, sources = [], [], set()
    for element in loads.findall("objects/ExternalForce"):
        name = element.get("name", "")
        if is_word(element, "appliesForce", "false") or is_word(element, "isDisabled", "true"):
            notices.append(f"The force '{name}' is disabled, and is left out.")
        else:
            forces.append(_force(element, name))
            sources.add(text_of(element, "data_source_name"))
    if not 0 < len(forces) <= MOST_FORCES:
        raise MotorloopError(f"has {len(forces)} forces in use, and needs 1 to {MOST_FORCES}.")
    if text_of(loads, KINEMATICS_TAG):
        notices.append(
            f"<{KINEMATICS_TAG}> and <{FILTER_TAG}> are not used, as in OpenSim 4. To filter the "
            "forces, give data.loads.low_pass."
        )
    elif text_of(loads, FILTER_TAG).strip("0.")[:1].isdigit():
        notices.append(
            f"<{FILTER_TAG}> is not for forces; to filter them, give data.loads.low_pass."
        )
    written = text_of(loads, "datafile") or (sources.pop() if len(sources) == 1 else "")
    if not written:
        raise MotorloopError("names no <datafile> that holds its forces.")
    datafile, is_moved = located(written, path.parent)
    notices += [f"{written} is not on this machine, so {datafile} is used."] * is_moved
    return ExternalLoads(datafile, tuple(forces), tuple(notices))


def text_of(element: ET.Element, tag: str) -> str:
    text = element.findtext(tag, "").strip()
    return "" if text.lower() == "unassigned" else text


def is_word(element: ET.Element, tag: str, word: str) -> bool:
    text = text_of(element, tag).lower()
    if text not in ("", "true", "false"):
        raise MotorloopError(f"<{tag}> is '{text:.60}', and not true or false.")
    return text == word


def _force(element: ET.Element, name: str) -> ForceColumns:
    # OpenSim 4 may give a body by its path, as /bodyset/calcn_r.
    body, force_in, point_in = (
        text_of(element, tag).rpartition("/")[2]
        for tag in ("applied_to_body", "force_expressed_in_body", "point_expressed_in_body")
    )
    force, point, torque = (
        tuple(filter(None, [text_of(element, f"{part}_identifier")]))
        for part in ("force", "point", "torque")
    )
    if not body:
        raise MotorloopError(f"the force '{name}' has no <applied_to_body>.")
    if not force and (point or not torque):
        raise MotorloopError(f"the force '{name}' has no <force_identifier>.")
    return ForceColumns(
        body=body,
        force=force,
        point=point,
        torque=torque,
        force_in=force_in or "ground",
        point_in=point_in or "ground",
    )


def located(written: str, folder: Path, tag: str = "datafile") -> tuple[Path, bool]:
    """The file as it is written, or else the longest end of its path that is in `folder`."""
    if (given := folder / written.replace("\\", "/")).is_file():
        return given, False
    windows = PureWindowsPath(written)
    parts = windows.parts[bool(windows.anchor) :]
    for first in range(len(parts)):
        if (found := folder.joinpath(*parts[first:])).is_file():
            return found, True
    # Windows and macOS do not tell letter cases apart.
    alike = [path for path in folder.iterdir() if path.name.lower() == windows.name.lower()]
    if len(alike) != 1:
        raise MotorloopError(
            f"its <{tag}> is {written}, which is not there, nor in {folder}. Put it beside this "
            "file."
        )
    return alike[0], True
