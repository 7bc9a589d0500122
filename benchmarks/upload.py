"""What the largest upload costs everyone else: python -m benchmarks.upload"""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks.harness import report, running_install, signed_in

# For the model libraries, which load in the background after a start.
SETTLE_SECONDS = 8


def main() -> None:
    with (
        running_install() as install,
        signed_in(install) as http,
        tempfile.TemporaryFile() as content,
        ThreadPoolExecutor(1) as thread,
    ):
        time.sleep(SETTLE_SECONDS)
        server = psutil.Process(install.processes["serve"].pid)
        before, waits, memory = server.memory_info().rss, [], []
        content.truncate(100 * 2**20)
        address = "/api/workspaces/personal/attachments"
        upload = thread.submit(http.post, address, files={"file": content})
        while not upload.done():
            waits.append(http.get("/healthz").elapsed.total_seconds() * 1000)
            memory.append((server.memory_info().rss - before) / 2**20)
        upload.result().raise_for_status()
    met = [
        report("Longest stall in a 100 MB upload", [max(waits)], "ms", 300),
        report("Memory that it adds", [max(memory)], "MiB", 50),
    ]
    raise SystemExit(not all(met))


if __name__ == "__main__":
    main()
