"""`make soak`: many seeded faults. The seed fixes the faults, but not how processes interleave."""

import random
import tempfile
from pathlib import Path

import typer

from tests.operations.soak.runner import run_soak_test


def main(faults: int = 200, seed: int = random.randrange(10**6)):
    print(f"Seed {seed}", flush=True)
    with tempfile.TemporaryDirectory(prefix="switchbook-soak-") as directory:
        problems, statistics = run_soak_test(Path(directory), faults, seed, typer.echo)
    for name, value in statistics.items():
        print(f"{value:8,}  {name.replace('_', ' ')}")
    print("\n".join(problems) or "Every check passed.")
    raise typer.Exit(bool(problems))


typer.run(main)
