"""What a run leaves behind: its record, its name, its folder and its checkpoints."""
