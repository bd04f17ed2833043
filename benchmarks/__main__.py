"""Time every feature, beside its peers where it has any. They need `pip install '.[bench]'`.

python benchmarks [PART...] [--quick] [--device cpu]

Each part runs in a fresh process on generated input, and prints a table.
"""

import argparse
import os
import platform
import time

from measuring import Options, in_fresh_process, run_part

import amodal

# Each part's module and function, which are imported only where it runs.
TIMINGS = {
    "reading": ("reading", "formats"),
    "levelling": ("reading", "levelling"),
    "stages": ("stages", "stages"),
    "writing": ("stages", "writing"),
    "rooms": ("completion", "rooms"),
    "buildings": ("completion", "buildings"),
    "command": ("command", "warm"),
    "first-run": ("command", "first_run"),
    "convolution": ("convolution", "convolution"),
    "gpis-mean": ("gpis", "mean"),
    "gpis-variance": ("gpis", "variance"),
    "gpis-command": ("gpis", "command"),
    "gpis-growth": ("gpis", "growth"),
    "training": ("training", "steps"),
    "maps": ("maps", "maps"),
    "viewer": ("viewer", "controls"),
}
ON_REQUEST = {
    "laz": ("reading", "large_laz"),
    "up": ("up", "up_found"),
    "gpis-accuracy": ("gpis", "accuracy"),
}
PARTS = TIMINGS | ON_REQUEST


def main() -> None:
    parser = argparse.ArgumentParser("python benchmarks", description=__doc__.splitlines()[0])
    named = f"by default {', '.join(TIMINGS)}; on request also {', '.join(ON_REQUEST)}"
    parser.add_argument("parts", nargs="*", metavar="PART", help=named)
    parser.add_argument("--quick", action="store_true", help="tiny inputs, to see that all runs")
    parser.add_argument("--device", default="cpu", help="for cGCA, its training and convolution")
    given = parser.parse_args()
    if unknown := [name for name in given.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}; choose from {', '.join(PARTS)}")

    machine = f"{os.cpu_count()} {platform.machine()} cores"
    print(f"amodal {amodal.__version__}, Python {platform.python_version()}, {machine}")
    lacking = []
    for name in given.parts or TIMINGS:
        print(f"\n== {name}", flush=True)
        started = time.perf_counter()
        try:
            in_fresh_process(run_part, *PARTS[name], Options(given.quick, given.device))
        except ModuleNotFoundError as error:
            lacking.append(f"{name} needs {error.name}")
        print(f"({time.perf_counter() - started:.0f} s)", flush=True)
    if lacking:
        parser.exit(1, f"{'; '.join(lacking)}: pip install '.[bench]'\n")


if __name__ == "__main__":
    main()
