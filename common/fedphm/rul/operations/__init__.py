"""Running a fleet on a model: reasons, planning, the back-test, and judging a new model."""
