"""Engine records: reading, simulating and sharing them out."""
