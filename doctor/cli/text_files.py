"""Small text files that the user names."""

import json
from pathlib import Path

from doctor.model.errors import BadInput


def read_bytes(path: Path, most_mib: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read((most_mib << 20) + 1)
    except OSError as error:
        raise BadInput(error.strerror) from None
    if len(data) > most_mib << 20:
        raise BadInput(f"larger than the limit of {most_mib} MiB")
    return data


def as_text(data: bytes) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeError:
        raise BadInput("not text in UTF-8 or UTF-16") from None
