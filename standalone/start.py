"""Where the executable starts."""

import os

from doctor.cli import main

# PyInstaller points this at the bundled libraries, which a kubeconfig's exec plugin must not load.
os.environ.pop("LD_LIBRARY_PATH", None)
if original := os.environ.pop("LD_LIBRARY_PATH_ORIG", None):
    os.environ["LD_LIBRARY_PATH"] = original

main()
