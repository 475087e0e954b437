"""python -m benchmarks [--quick] [--seed N] [NAME ...]"""

import argparse
import gc
import secrets
import tempfile
from pathlib import Path

from benchmarks import (
    assertions,
    assistant,
    asterisk_sync,
    audit_commands,
    backup,
    call_queries,
    cdr_import,
    concurrency,
    edits,
    history,
    import_export,
    memory,
    monitoring,
    queries,
    startup,
)
from benchmarks.harness import BenchmarkContext
from store.embedded_postgres import run_embedded_postgres

BENCHMARKS = {
    "assertions": assertions.run,
    "assistant": assistant.run,
    "asterisk_sync": asterisk_sync.run,
    "audit_commands": audit_commands.run,
    "backup": backup.run,
    "call_queries": call_queries.run,
    "cdr_import": cdr_import.run,
    "cdr_scaling": cdr_import.run_scaling,
    "concurrency": concurrency.run,
    "edits": edits.run,
    "history": history.run,
    "import_export": import_export.run,
    "memory": memory.run,
    "monitoring": monitoring.run,
    "queries": queries.run,
    "startup": startup.run,
}


def main() -> None:
    gc.set_threshold(50_000)  # In-process benchmarks use the `switchbook` command's threshold.
    parser = argparse.ArgumentParser(description="Print benchmark results as a Markdown table.")
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(BENCHMARKS)}")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--quick", action="store_true", help="use small sizes, as a smoke test")
    options = parser.parse_args()
    if unknown_names := [name for name in options.names if name not in BENCHMARKS]:
        parser.error(f"names must be among {', '.join(BENCHMARKS)}, got {', '.join(unknown_names)}")
    print(f"Seed {options.seed}\n\n| benchmark | measured | baseline | ratio | target |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory, run_embedded_postgres(Path(directory)) as url:
        context = BenchmarkContext(url, Path(directory), options.seed, options.quick)
        for name in options.names or BENCHMARKS:
            for result in BENCHMARKS[name](context):
                print(result.format_markdown(), flush=True)
            context.drop_databases()


main()
