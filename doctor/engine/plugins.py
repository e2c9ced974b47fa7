"""Finds the installed packs."""

from dataclasses import dataclass, field
from importlib.metadata import entry_points

from doctor.engine.check import Pack
from doctor.model.problem import Problem

ENTRY_POINT_GROUP = "doctor.checks"


@dataclass
class Catalog:
    packs: list[Pack] = field(default_factory=list)
    broken: dict[str, str] = field(default_factory=dict)
    """Why each plugin that could not be loaded failed, by its name."""

    @property
    def safe_paths(self) -> dict[str, list[str]]:
        merged: dict[str, list[str]] = {}
        for pack in self.packs:
            for resource, paths in pack.safe_paths.items():
                merged.setdefault(resource, []).extend(paths)
        return merged

    @property
    def problems(self) -> dict[str, Problem]:
        return {code: problem for pack in self.packs for code, problem in pack.problems.items()}


def load_catalog() -> Catalog:
    catalog = Catalog()
    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
        try:
            pack = entry.load()
        except (Exception, SystemExit) as error:
            catalog.broken[entry.name] = f"{type(error).__name__}: {error}"
            continue
        if not isinstance(pack, Pack):
            catalog.broken[entry.name] = f"{entry.value} is not a Pack"
        elif any(pack.name == other.name for other in catalog.packs):
            catalog.broken[entry.name] = f"another pack is already named {pack.name}"
        else:
            catalog.packs.append(pack)
    return catalog
