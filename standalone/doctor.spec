"""PyInstaller's recipe for one file that holds the doctor, the TUI and every pack installed beside it."""

from importlib.metadata import entry_points
from importlib.util import find_spec

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

packs = entry_points(group="doctor.checks")
# These import their parts by name, where PyInstaller cannot follow.
lazy = filter(find_spec, ["anyio", "dns.rdtypes", "rich", "shellingham", "textual"])
packages = {"doctor", *lazy, *(pack.module.partition(".")[0] for pack in packs)}

analysis = Analysis(
    ["start.py"],
    hiddenimports=[module for package in packages for module in collect_submodules(package)],
    datas=[
        *(file for package in packages for file in collect_data_files(package)),
        # Packs are found through their distribution's metadata.
        *(folder for name in {pack.dist.name for pack in packs} for folder in copy_metadata(name)),
    ],
    excludes=["_pytest", "hypothesis", "mypy", "pytest", "setuptools", "tkinter"],
)
EXE(PYZ(analysis.pure), analysis.scripts, analysis.binaries, analysis.datas, name="doctor", upx=False)
