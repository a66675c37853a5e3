"""Starting a run's processes."""
