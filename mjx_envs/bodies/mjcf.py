"""Gathers an MJCF file, its includes and its assets into one self-contained document.

Attribute values stay the strings that the user wrote, so no number is ever rounded.
"""

import hashlib
import re
import xml.etree.ElementTree as ET
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath, PureWindowsPath

from mjx_envs.core.errors import MotorloopError

MAX_XML_BYTES = 32 * 2**20
MAX_ASSET_BYTES = 2**30
MAX_XML_FILES = 1000
MAX_NESTING = 200
SEARCH_DEPTH = 4
STAND_IN_MESH = "assets/missing.obj"

_FILE_ATTRIBUTES = ("file", "fileright", "fileleft", "fileup", "filedown", "filefront", "fileback")
_FOLDER_SETTING = {
    "mesh": "meshdir",
    "hfield": "meshdir",
    "skin": "meshdir",
    "flexcomp": "meshdir",
    "texture": "texturedir",
}
_OPTIONAL = ("mesh", "texture")  # a model may only be drawn with these
_MJB_HEADER = (54321).to_bytes(4, "little")
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)


def serialise(root: ET.Element) -> str:
    """The document with one element to a line."""
    ET.indent(root)
    return ET.tostring(root, encoding="unicode") + "\n"


def without_comments(xml: bytes) -> bytes:
    """MuJoCo and OpenSim allow `--` inside them, which XML does not. Line numbers are kept."""
    return _COMMENT.sub(lambda comment: b"\n" * comment[0].count(b"\n"), xml)


@dataclass
class Bundle:
    """Collects the files that a document needs, under the paths that it then uses for them."""

    files: dict[str, bytes] = field(default_factory=dict)
    relocated: dict[str, Path] = field(default_factory=dict)  # path as written -> where found
    missing: list[tuple[str, str]] = field(default_factory=list)  # tag, and what was not found
    _written_in: dict[ET.Element, Path] = field(default_factory=dict)
    _xml_files: int = 0
    _xml_bytes: int = 0
    _asset_bytes: int = 0

    def gather(self, path: Path, parents: tuple[Path, ...] = ()) -> ET.Element:
        """The model at `path`, with includes spliced in and assets pointing into `files`."""
        root = self._parse(path, parents)
        if root.tag != "mujoco":
            raise MotorloopError(f"{path} is not an MJCF model: it starts with <{root.tag}>.")
        chain = (*parents, path)
        root[:] = self._expanded_children(root, path.parent, chain, len(parents))
        settings = _take_path_settings(root)
        for element in root.iter():
            if element.tag in _FOLDER_SETTING:
                self._take_asset(element, path.parent, settings)
            elif element.tag == "model" and "file" in element.attrib:
                attached = self.gather(self._locate_xml(element, path.parent), chain)
                element.set("file", self._store("", serialise(attached).encode(), ".xml"))
        return root

    def _parse(self, path: Path, parents: tuple[Path, ...]) -> ET.Element:
        if path.resolve() in [parent.resolve() for parent in parents]:
            cycle = " -> ".join(link.name for link in (*parents, path))
            raise MotorloopError(f"{parents[0]} has an include cycle: {cycle}.")
        with path.open("rb") as file:
            header = file.read(len(_MJB_HEADER))
        if header == _MJB_HEADER:
            raise MotorloopError(
                f"{path} is a compiled MuJoCo model (.mjb), which only the version that wrote it "
                "can open, and to which markers cannot be added. Give the MJCF (.xml) file that "
                "it was compiled from."
            )
        self._xml_files += 1
        self._xml_bytes += path.stat().st_size
        if self._xml_files > MAX_XML_FILES:
            raise MotorloopError(f"{path}: a model may span at most {MAX_XML_FILES} XML files.")
        if self._xml_bytes > MAX_XML_BYTES:
            raise MotorloopError(f"{path}: a model's XML may total {MAX_XML_BYTES >> 20} MiB.")
        text = without_comments(path.read_bytes())
        try:
            root = ET.fromstring(text)
        except (ET.ParseError, LookupError, ValueError) as error:
            raise MotorloopError(f"{path} is not well-formed XML: {error}.") from error
        self._written_in.update(dict.fromkeys(root.iter(), path))
        return root

    def _expanded_children(
        self, parent: ET.Element, folder: Path, chain: tuple[Path, ...], depth: int
    ) -> list[ET.Element]:
        if depth > MAX_NESTING:
            raise MotorloopError(f"{chain[-1]}: elements nest more than {MAX_NESTING} deep.")
        children = []
        for child in parent:
            if child.tag == "include":
                path = self._locate_xml(child, folder)
                included = self._parse(path, chain)
                children += self._expanded_children(included, folder, (*chain, path), depth + 1)
            else:
                child[:] = self._expanded_children(child, folder, chain, depth + 1)
                children.append(child)
        return children

    def _locate_xml(self, element: ET.Element, folder: Path) -> Path:
        path = self._locate(element, _portable(element.get("file", "")), "", folder)
        assert path is not None
        return path

    def _take_asset(self, element: ET.Element, folder: Path, settings: dict[str, str]) -> None:
        for attribute in _FILE_ATTRIBUTES:
            if not element.get(attribute):
                continue
            written = _portable(element.attrib[attribute])
            if settings.get("strippath") == "true":
                written = PurePosixPath(written).name
            subfolder = _portable(settings.get(_FOLDER_SETTING[element.tag], ""))
            path = self._locate(element, written, subfolder, folder, element.tag in _OPTIONAL)
            if attribute == "file" and not element.get("name"):
                element.set("name", PurePosixPath(written).stem)  # the name MuJoCo would give
            if path is None:
                self._stand_in(element)
                return
            self._asset_bytes += path.stat().st_size
            if self._asset_bytes > MAX_ASSET_BYTES:
                raise MotorloopError(
                    f"{path}: a model's assets may total {MAX_ASSET_BYTES >> 20} MiB."
                )
            element.set(attribute, self._store("assets/", path.read_bytes(), path.suffix))

    def _stand_in(self, element: ET.Element) -> None:
        """Whatever names the asset still finds one. The caller supplies `STAND_IN_MESH`."""
        element.attrib = {k: v for k, v in element.attrib.items() if k in ("name", "class", "type")}
        if element.tag == "mesh":
            element.attrib.update(file=STAND_IN_MESH, scale="1 1 1")
        else:
            element.attrib.update(builtin="flat", width="1", height="1")

    def _store(self, prefix: str, content: bytes, suffix: str) -> str:
        # Named by content, since MuJoCo confuses files whose names differ only by folder or case.
        name = f"{prefix}{hashlib.sha256(content).hexdigest()[:16]}{suffix.lower()}"
        self.files[name] = content
        return name

    def _locate(
        self,
        element: ET.Element,
        written: str,
        subfolder: str,
        folder: Path,
        optional: bool = False,
    ) -> Path | None:
        """As MuJoCo does: from the main file's folder, then from the file that names it."""
        source = self._written_in[element]
        full = written if _is_absolute(written) else str(PurePosixPath(subfolder, written))
        for candidate in (folder / full, source.parent / written):
            if candidate.is_file():
                return candidate
        found = _search_below(folder, PurePosixPath(full)) if _is_absolute(full) else []
        if len({path.read_bytes() for path in found}) == 1:
            self.relocated[full] = found[0]
            return found[0]
        asked = f"{source}: the {element.tag} file '{full}'"
        if found:
            raise MotorloopError(
                f"{asked} does not exist, and could be any of {', '.join(map(str, found))}. "
                "Write its path relative to the model."
            )
        absence = f"{asked} does not exist, and was not found from {folder}."
        if not optional:
            raise MotorloopError(absence)
        self.missing.append((element.tag, absence))
        return None


def _take_path_settings(root: ET.Element) -> dict[str, str]:
    """Removes and returns the compiler's settings for finding files; the last one given wins."""
    settings: dict[str, str] = {}
    for compiler in root.findall("compiler"):
        if "assetdir" in compiler.attrib:
            settings["meshdir"] = settings["texturedir"] = compiler.attrib.pop("assetdir")
        for key in ("meshdir", "texturedir", "strippath"):
            if key in compiler.attrib:
                settings[key] = compiler.attrib.pop(key)
    return settings


def _search_below(folder: Path, wanted: PurePosixPath) -> list[Path]:
    """Files of that name; of several, those whose folders end most like `wanted`'s."""
    found = sorted(
        candidate
        for depth in range(SEARCH_DEPTH + 1)
        for parent in (folder.glob("*/" * depth) if depth else [folder])
        if (candidate := parent / wanted.name).is_file()
    )
    for length in range(len(wanted.parts), 0, -1):
        if alike := [path for path in found if path.parts[-length:] == wanted.parts[-length:]]:
            return alike
    return []


def _portable(path: str) -> str:
    return path.replace("\\", "/")


def _is_absolute(path: str) -> bool:
    return path.startswith("/") or PureWindowsPath(path).is_absolute()
