"""`ensembles analyse RUN`: how a finished run's members specialise."""

import argparse
import json
from collections.abc import Sequence

from ensembles.commands.run_names import add_run, one_run
from ensembles.report.analysis import analyse, tables


def command(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("ensembles analyse", description="Show how a finished run's members specialise.")
    add_run(parser)
    parser.add_argument("--split", choices=("test", "valid"), default="test", help="default: test")
    parser.add_argument("--json", action="store_true", help="print JSON in place of tables")
    options = parser.parse_args(arguments)
    analysis = analyse(one_run(options.run), options.split)
    if options.json:
        print(json.dumps(analysis, indent=1))
        return 0
    marks = f" ({', '.join(analysis['marks'])})" if analysis["marks"] else ""
    print(f"{analysis['run']}{marks}: {analysis['examples']:,} {options.split} examples")
    for title, table in tables(analysis):
        table.show(title)
    return 0
