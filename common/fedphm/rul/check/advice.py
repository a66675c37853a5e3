"""What deserves an airline's attention in a check, and what to do about it."""

from fedphm.rul.check.report import DataReport


def advice(report: DataReport, guessed: dict[str, str]) -> list[str]:
    used = [column for column in report.columns if column.role != "unused"]
    lacking = [column.name for column in used if column.gaps == report.rows]
    gaps = sum(column.gaps for column in used if column.name not in lacking)
    wild = sum(column.placeholders for column in used)
    stuck = sum(column.stuck_readings for column in used)
    guesses = ", ".join(f"{theirs} for {ours}" for ours, theirs in guessed.items())
    overhauls = len(report.suspected_overhauls)
    sentences = [
        (guessed, f"This check took {guesses}. If that is right, use the [data] table below."),
        (
            report.failures is None,
            "Which engines failed is not known. Training needs a `failed` column, a table of "
            "events, or run_to_failure = true if every history ends in a failure.",
        ),
        (
            report.failures == 0,
            "No life has ended in a failure. The model will need other airlines' failures.",
        ),
        (not report.sensors, "No column looks like a sensor."),
        (lacking, f"There are no readings of {', '.join(lacking)}; a model does without them."),
        (gaps, f"Empty cells: {gaps:,}. A row that lacks a setting loses its readings."),
        (
            wild,
            f"Placeholders and absurd readings: {wild:,}. They count as missing. "
            "Declare any that you know under [data], as `missing` or `valid`.",
        ),
        (stuck, f"Readings that only repeat a frozen value: {stuck:,}. They count as missing."),
        (
            overhauls,
            f"Suspected overhauls: {overhauls:,}. Each starts a new life, and the life before it "
            "does not count as a failure. Record what happened as an event.",
        ),
    ]
    return [sentence for applies, sentence in sentences if applies]
