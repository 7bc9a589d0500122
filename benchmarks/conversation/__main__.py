"""python -m benchmarks.conversation OUR_ENVIRONMENT OPEN_WEBUI_ENVIRONMENT [--chart FILE]"""

import argparse
import platform
import tempfile
from contextlib import closing
from pathlib import Path

import psutil

from benchmarks.conversation.measures import measure
from benchmarks.conversation.open_webui import OpenWebUI
from benchmarks.conversation.ours import AgentWorkplace
from benchmarks.conversation.report import ROWS, chart, table
from benchmarks.conversation.turns import STUB, direct_first_token
from tests.support.processes import Stub


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("environments", nargs=2, type=lambda path: Path(path).absolute())
    parser.add_argument("--chart", type=Path)
    options = parser.parse_args()
    our_environment, their_environment = options.environments
    print(f"Python {platform.python_version()}, {psutil.cpu_count()} cores, {platform.machine()}")
    with closing(Stub(*STUB)) as stub, tempfile.TemporaryDirectory() as data:
        direct = direct_first_token(stub)
        ours = measure(AgentWorkplace(our_environment, Path(data, "a"), stub.variables), direct)
        peer = measure(OpenWebUI(their_environment, Path(data, "b"), stub.url), direct)
    print(table(ours, peer))
    if options.chart:
        options.chart.write_text(chart(ours, peer))
    raise SystemExit(not all(row.is_met(ours, peer) for row in ROWS))


main()
