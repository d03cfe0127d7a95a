"""python -m tests.proofs.simulator --seeds 0:1000, or --seeds 7 for the story of one."""

import argparse
import sys
import time
from collections import Counter

from rich.console import Console
from rich.progress import track

from . import simulate


def seeds(text):
    start, _, end = text.partition(":")
    return range(int(start), int(end or int(start) + 1))


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.proofs.simulator")
    parser.add_argument("--seeds", type=seeds, required=True, help="N, or A:B for A up to B")
    chosen = parser.parse_args().seeds
    if not chosen:
        parser.error("the range of seeds is empty")
    counts, failed, started = Counter(), [], time.monotonic()
    for seed in track(chosen, "Simulating", console=Console(stderr=True), transient=True):
        fate = simulate(seed)
        counts += fate.counts
        if len(chosen) == 1:
            print(fate.story())
        if fate.violations:
            failed.append(seed)
            print(f"Seed {seed} broke {fate.violations[0]}", flush=True)
    for fault, count in counts.most_common():
        print(f"{count:9,}  {fault}")
    elapsed = time.monotonic() - started
    print(f"{len(failed):,} of {len(chosen):,} seeds failed, in {elapsed:.0f} s. {failed or ''}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
