"""Support bundles: the recorded answers of a run, as a .tar.gz of plain files."""
