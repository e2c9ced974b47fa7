"""One module per output format. Each reads only the Report."""
