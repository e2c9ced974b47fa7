"""Opens, alters and replays bundles the way a user would."""

import io
import json
import tarfile

from doctor.engine.selection import Selection
from doctor.live.loop import run_loop
from doctor.session import Request, Session, diagnose
from tests.support.cli import run
from tests.support.programs import ROOT

RECORDINGS = ROOT / "fixtures/recordings"
RECORDED = sorted(path.name.removesuffix(".tar.gz") for path in RECORDINGS.glob("*.tar.gz"))
FORMATS = ROOT / "fixtures/formats"


def unpack(path):
    with tarfile.open(path) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def pack(path, files, mode="w:gz", **options):
    with tarfile.open(path, mode, **({"compresslevel": 1} if mode == "w:gz" else {}), **options) as archive:
        for name, data in files.items() if isinstance(files, dict) else files:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return path


def edited(files, name, change):
    """The files, with `change` applied in place to the JSON in one."""
    content = json.loads(files[name])
    change(content)
    return files | {name: json.dumps(content).encode()}


def replay(path):
    return diagnose(Request(bundle=path))


def invoke(*arguments):
    result = run(*arguments)
    assert result.status == 0, result.stderr
    return result


def diagnosed(recording, command=None, collect=False, only=()):
    request = Request(selection=Selection(only, command=command))
    return run_loop(Session(request, recording=recording).diagnose(collect))
