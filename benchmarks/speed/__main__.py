"""Usage: python -m benchmarks.speed [startup] [run] [tour] [scale] [edits] [undo] [long] [jobs] [storage]"""

import sys

from benchmarks.harness import print_table
from benchmarks.speed import commands, runs, storage, tour, workspace

TABLES = {
    "startup": commands.startup,
    "run": runs.against_a_bare_script,
    "tour": tour.every_command,
    "scale": commands.at_scale,
    "edits": workspace.telling_edits_apart,
    "undo": workspace.large_changes,
    "long": runs.many_tool_calls,
    "jobs": runs.many_plans,
    "storage": storage.disk_and_memory,
}

for name in sys.argv[1:] or TABLES:
    if name not in TABLES:
        sys.exit(__doc__)
    rows = list(TABLES[name]())
    print_table([name, "time", "against"], rows)
