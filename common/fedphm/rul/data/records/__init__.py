"""From an airline's tables of readings and events to the lives of its engines."""
