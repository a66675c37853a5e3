"""A back-test in words, for the terminal and the page alike."""

from fedphm.rul.operations.backtest import PREMATURE, Backtest, Record
from fedphm.rul.operations.drivers import signed
from fedphm.views.text import counted, markdown_table, printable

_FAILURES_LISTED = 20


def terms(test: Backtest) -> list[str]:
    """What was replayed, and what counts as a warning."""
    unit, failures = test.time_unit, counted(len(test.failures), "failure")
    lines = [
        f"Replayed {counted(test.lives, 'life', 'lives')} with {failures}"
        + (
            ". The figures are in-sample and flatter the model, which is from before engines "
            "were withheld by their ids."
            if test.in_sample
            else ", each by a network that did not train on that engine."
        ),
        f"A warning is a chance of 50% or more of failing within {test.within:,g} {unit}. "
        f"It is false if the engine then lasted over {PREMATURE * test.within:,g} {unit}.",
        f"Age alone warns at {test.age_limit:,g} {unit}, the limit that suits it best.",
    ]
    if test.trained_on:
        lives = counted(test.trained_on, "life", "lives")
        lines.insert(1, f"The model withholds only some engines, which leaves out {lives}.")
    return lines


def figures(test: Backtest) -> list[tuple[str, str, str]]:
    """Each figure's name, the model's, and that of age alone."""

    def column(record: Record, leads: list[float | None]) -> dict[str, str]:
        def span(value: float | None, decimals: int = 0) -> str:
            if value is None:
                return "–"
            text = f"{value:,.{decimals}f}"
            return f"{text} {test.time_unit.removesuffix('s' * (text == '1'))}"

        covered = "–" if record.coverage is None else f"{record.coverage:.0%}"
        of_failures = {
            "Failures warned of in time": f"{record.warned:,} of {len(test.failures):,}",
            "Failures with no warning": f"{leads.count(None):,}",
            "Median warning before failure": span(record.median_lead),
            "Shortest warning before failure": span(record.shortest_lead),
        }
        return (of_failures if test.failures else {}) | {
            "Lives with a false alarm": f"{record.false_alarms:,} of {test.lives:,}",
            "Error in life left (RMSE)": span(record.rmse, 1),
            "Truth inside the 90% interval": covered,
        }

    own = column(test.forecast, [each.lead for each in test.failures])
    by_age = column(test.age_only, [each.age_only_lead for each in test.failures])
    return [(name, own[name], by_age[name]) for name in own]


def drift(test: Backtest) -> str:
    if not test.drift:
        return "There are no recent readings to set beside the training data."
    drifted = [each for each in test.drift if each.drifted]
    shifts = ", ".join(
        f"{each.sensor} {signed(each.moved)} ({each.shift:+.1f} standard deviations)"
        for each in drifted or test.drift[:1]
    )
    if drifted:
        return f"Recent readings have drifted from the training data: {shifts}."
    return f"Recent readings show no drift from the training data. The furthest is {shifts}."


def report(test: Backtest) -> str:
    lines = ["SIMULATED data."] * test.simulated + terms(test)
    lines += ["", markdown_table(["", "model", "age alone"], figures(test)), ""]
    if test.failures:
        worst = sorted(test.failures, key=lambda each: each.lead or 0)[:_FAILURES_LISTED]
        header = ["engine", "failed at", f"warning ({test.time_unit})", "by age alone"]
        rows = [
            [printable(each.unit)]
            + [f"{n:,.0f}" if n else "none" for n in (each.cycle, each.lead, each.age_only_lead)]
            for each in worst
        ]
        lines += [markdown_table(header, rows), ""]
        if len(worst) < len(test.failures):
            lines += [f"Those are the {len(worst)} shortest warnings; --json lists all.", ""]
    return "\n".join([*lines, printable(drift(test))])
