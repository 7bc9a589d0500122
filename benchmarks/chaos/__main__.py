"""python -m benchmarks.chaos [--embedded] [--tasks 1000] [--kills 35] [--seed 1] [--at-writes]"""

import argparse
import tempfile
from contextlib import ExitStack, closing
from random import Random

from benchmarks.harness import use_install
from tests.support.processes import Install, Stub
from tests.support.servers import own_services


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--embedded", action="store_true")
    parser.add_argument("--tasks", type=int, default=1000)
    parser.add_argument("--kills", type=int, default=35)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--at-writes", action="store_true", help="Kill during a tool call.")
    options = parser.parse_args()
    with ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory())
        stub = stack.enter_context(closing(Stub()))
        variables, services = ({}, {}) if options.embedded else stack.enter_context(own_services())
        install = Install(directory, variables | stub.variables)
        stack.callback(install.kill)
        use_install(install.variables["WORKPLACE_DATA_DIR"], **variables)
        from benchmarks.chaos.havoc import Havoc, Target
        from benchmarks.chaos.scenario import play

        havoc = Havoc(Target(install, services), Random(options.seed), at_writes=options.at_writes)
        is_sound = play(havoc, stub, options.tasks, options.kills)
    raise SystemExit(not is_sound)


main()
