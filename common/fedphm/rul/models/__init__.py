"""The remaining-life models. A `RulModel` in any module here can be chosen with `--model`."""
