"""Runs the benchmarks, and leaves their tables and their plot in build/benchmarks."""

import argparse
import os
import shutil
import sys
from pathlib import Path

from . import growth, throughput
from .backups import backups
from .calls import BenchmarkError
from .catch_up import catch_up
from .exploring import exploring
from .lag import lag
from .one_test import one_test
from .query_cost import query_cost
from .queue import queue
from .report import markdown, plot
from .results import Comparison, Plan, Result
from .signing import signing
from .start import start
from .strong import strong

RATIOS = (
    throughput.throughput,
    throughput.one_client,
    one_test,
    catch_up,
    lag,
    start,
    throughput.tracing,
    throughput.throttling,
    signing,
)
GROWTH = (growth.more_items, query_cost, queue, growth.more_backlog, growth.more_tables, backups)
PARTS = {
    part.__name__: part
    for part in (*RATIOS, *GROWTH, growth.idle, growth.overload, exploring, strong)
}
OUTPUT = Path(__file__).parent.parent / "build" / "benchmarks"


def main() -> None:
    parser = argparse.ArgumentParser("benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=3, help="that one load lasts")
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"there is no part {min(unknown)}; use any of {', '.join(PARTS)}")
    if min(options.rounds, options.seconds) < 1:
        parser.error("the rounds and the seconds must be at least 1")
    if missing := [program for program in ("wrk", "npm", "cargo") if not shutil.which(program)]:
        parser.error(f"install {' and '.join(missing)} first")
    for name in list(os.environ):  # ours is to run with its defaults
        if name.startswith(("OTEL_", "GLOBALTABLES_")) and name != "GLOBALTABLES_CACHE_DIR":
            del os.environ[name]
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

    OUTPUT.mkdir(parents=True, exist_ok=True)
    results: list[Result] = []
    plotted: list[Comparison] = []
    for name in options.parts or PARTS:
        print(f"\n{name}", file=sys.stderr)
        found = list(PARTS[name](Plan(options.rounds, options.seconds)))
        results += found
        (OUTPUT / "results.md").write_text(markdown(results))
        if PARTS[name] in RATIOS:
            plotted += (each for each in found if isinstance(each, Comparison))
            plot(plotted, OUTPUT / "ratios.png")
    print(f"\n{markdown(results)}\nThis is also in {OUTPUT}.")


try:
    main()
except BenchmarkError as error:
    sys.exit(f"error: {error}")
