"""Says what each file of an object tree is, reading no more of it than its kind and name."""

import re
import time
from collections import defaultdict
from functools import cache
from typing import Any

import msgspec

from doctor.evidence.files import AlikeFiles, FileState, FileType, ObjectFile, ObjectFolder
from doctor.live.files.stores import Store

MAX_DEPTH = 12
SETTLE_SECONDS = 0.1
_REREADS = 5
_BACKUP = "tmp_"
_PLAIN_NAME = re.compile(r"[\w./:-]{0,253}")
_NOT_FILES = {FileType.LINK: ObjectFile(FileState.LINK), FileType.SPECIAL: ObjectFile(FileState.SPECIAL)}


class _Name(msgspec.Struct):
    name: str | None = None
    namespace: str | None = None


class _Type(msgspec.Struct, rename="camel"):
    api_version: str | None = None
    kind: str | None = None


class _Header(_Type):
    metadata: _Name | None = None


_decode_header = msgspec.json.Decoder(_Header | None).decode


def why_unreadable(error: OSError) -> str:
    return "permission denied; run as root" if isinstance(error, PermissionError) else str(error.strerror)


def storable(name: str) -> str:
    """A file name need not be UTF-8, but JSON must be."""
    return name if name.isascii() else name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _plain(text: str | None) -> str:
    return (text or "") if _PLAIN_NAME.fullmatch(text or "") else "?"


@cache
def _typed(state: FileState, api_version: str | None, kind: str | None) -> ObjectFile:
    if (api_version or "").count("/") > 1:
        return ObjectFile(FileState.NOT_JSON, detail="its apiVersion is malformed")
    return ObjectFile(state if kind else FileState.NO_KIND, _plain(api_version), _plain(kind))


def _undecodable(data: bytes) -> ObjectFile:
    try:
        header = msgspec.json.decode(data, type=_Type)
    except msgspec.ValidationError:
        return ObjectFile(FileState.NOT_JSON, detail=f"{len(data)} bytes that are no JSON object")
    except (ValueError, RecursionError):
        return ObjectFile(FileState.NOT_JSON, detail=f"{len(data)} bytes of broken or cut-off JSON")
    return _typed(FileState.MISSHAPEN, header.api_version, header.kind)


def describe_object(data: bytes, folder: str, name: str) -> ObjectFile:
    if not data:
        return ObjectFile(FileState.EMPTY)
    try:
        header: Any = _decode_header(data) or _Header()
    except (ValueError, RecursionError):
        return _undecodable(data)
    file, named = _typed(FileState.SOUND, header.api_version, header.kind), header.metadata or _Name()
    if file.state is not FileState.SOUND or (named.name == name and named.namespace in (folder, None, "")):
        return file
    held = "/".join(filter(None, [_plain(named.namespace), _plain(named.name)])) or "no name"
    return ObjectFile(FileState.MISNAMED, file.api_version, file.kind, held)


def _scan(store: Store, path: str, depth: int, earlier: ObjectFolder | None) -> ObjectFolder:
    if depth > MAX_DEPTH:
        return ObjectFolder(unreadable=f"nested deeper than the limit of {MAX_DEPTH} folders")
    known = earlier or ObjectFolder()
    sound = {name: alike.file for alike in known.files if alike.file.state is FileState.SOUND for name in alike.names}
    folder = path.rpartition("/")[2].removeprefix(_BACKUP)
    folders: dict[str, ObjectFolder] = {}
    files: dict[ObjectFile, list[str]] = defaultdict(list)
    for name, kind in sorted(store.entries(path).items()):
        try:
            if kind is FileType.FILE:
                file = sound.get(name) or describe_object(
                    store.read(f"{path}/{name}"), folder, name.removeprefix(_BACKUP)
                )
                files[file].append(storable(name))
            elif kind is FileType.FOLDER:
                folders[storable(name)] = _scan(store, f"{path}/{name}", depth + 1, known.folders.get(name))
            else:
                files[_NOT_FILES[kind]].append(storable(name))
        except FileNotFoundError:
            continue
        except OSError as error:
            if kind is FileType.FOLDER:
                folders[storable(name)] = ObjectFolder(unreadable=why_unreadable(error))
            else:
                files[ObjectFile(FileState.UNREADABLE, detail=why_unreadable(error))].append(storable(name))
    return ObjectFolder(folders, [AlikeFiles(*alike) for alike in files.items()])


def _unsettled(folder: ObjectFolder, path: str = "") -> set[str]:
    """What may be a write in progress."""
    found = {f"{path}/{name}" for name in folder.folders if name.startswith(_BACKUP)}
    for alike in folder.files:
        is_partial = alike.file.state in (FileState.EMPTY, FileState.NOT_JSON)
        found |= {f"{path}/{name}" for name in alike.names if is_partial or name.startswith(_BACKUP)}
    return found.union(*(_unsettled(inner, f"{path}/{name}") for name, inner in folder.folders.items()))


def read_tree(store: Store, path: str) -> ObjectFolder:
    """Its owner may be writing, so whatever looks half-written is read again until it stays as it is."""
    tree, before = _scan(store, path, 0, None), set[str]()
    for _ in range(_REREADS):
        if (unsettled := _unsettled(tree)) <= before:
            break
        time.sleep(SETTLE_SECONDS)
        tree, before = _scan(store, path, 0, tree), unsettled
    return tree
