"""The exchanges between a run and its nodes."""
