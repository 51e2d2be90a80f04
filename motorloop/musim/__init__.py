"""For µSim's users: its `configs.txt` in, and its output files out."""
