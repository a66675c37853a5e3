"""The views of a run: a live page, Prometheus metrics and reports, all made of round records."""
