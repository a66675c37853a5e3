"""What the live page and the report add to the default run: python -m benchmarks.views"""

import re
import resource
import subprocess
import sys
import time
from statistics import median

import httpx

from benchmarks.runs import FEDPHM, data, heading, row, scratch

REPEATS = 7
# The report has no switch, so the run without it is the same command with that one call removed.
WITHOUT_REPORT = [
    sys.executable,
    "-c",
    "from fedphm_cli import garbage; garbage.defer()\n"  # as `main` does before these imports
    "from fedphm_cli.main import main\n"
    "from fedphm_server.dashboard import report\n"
    "report.write_report = lambda job: None\n"
    "main()",
]
BARE = "no page, no report"
VARIANTS = {
    BARE: (WITHOUT_REPORT, "off", False),
    "report, and a page that no one opens": (FEDPHM, "127.0.0.1:0", False),
    "report, and a page open throughout": (FEDPHM, "127.0.0.1:0", True),
}


def watch(url):
    """Ask for what a browser asks for, until the run ends, and scrape the metrics once."""
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        for path in ("", "live.js", "metrics"):
            client.get(path).raise_for_status()
        with client.stream("GET", "events") as events:
            if '"closing": true' not in [line for line in events.iter_lines() if line][-1]:
                sys.exit("the page did not see the run end")


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(program, dashboard, watched, out):
    """Wall and CPU seconds of one default run."""
    command = [*program, "run", "--data", data("cmapss"), "--out", out, "--dashboard", dashboard]
    start, cpu = time.perf_counter(), cpu_seconds()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        log = []
        for line in run.stderr:
            log.append(line)
            if watched and (address := re.search(r" dashboard: (http\S+)", line)):
                watch(address[1])
    if run.returncode or (out / "report.html").exists() != (program is FEDPHM):
        sys.exit("".join(log))
    return time.perf_counter() - start, cpu_seconds() - cpu


def main():
    times, names = {name: [] for name in VARIANTS}, list(VARIANTS)
    with scratch() as folder:
        timed(*VARIANTS[names[-1]], folder / "warm-up")
        size = (folder / "warm-up" / "report.html").stat().st_size
        for repeat in range(REPEATS):
            for turn in range(len(names)):
                name = names[(repeat + turn) % len(names)]
                times[name].append(timed(*VARIANTS[name], folder / f"{repeat}-{turn}"))

    print(f"The default FD004 run; medians of {REPEATS}, interleaved. Report: {size / 1e3:.0f} kB.")
    heading("Views", "Wall (s)", "Range (s)", "Added", "CPU (s)", "Added")
    bare_wall, bare_cpu = map(median, zip(*times[BARE], strict=True))
    for name, pairs in times.items():
        walls, cpus = zip(*pairs, strict=True)
        wall, cpu, spread = median(walls), median(cpus), f"{min(walls):.2f}–{max(walls):.2f}"
        row(name, wall, spread, f"{wall / bare_wall - 1:+.1%}", cpu, f"{cpu / bare_cpu - 1:+.1%}")


if __name__ == "__main__":
    main()
