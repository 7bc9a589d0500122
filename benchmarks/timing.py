"""How the engine and its peers are timed. It needs only the standard library."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from statistics import median

STEPS = 10
RUNS = 200
THREADS = 16
ANSWERS = 50
WARM_UP = 20


def milliseconds_a_run(run: Callable[[], object]) -> float:
    samples = []
    for _ in range(WARM_UP + RUNS):
        started = time.perf_counter()
        run()
        samples.append(time.perf_counter() - started)
    return median(samples[WARM_UP:]) * 1000


def runs_a_second(run: Callable[[], object]) -> float:
    with ThreadPoolExecutor(THREADS) as threads:
        started = time.perf_counter()
        list(threads.map(lambda _: run(), range(2 * RUNS)))
        return 2 * RUNS / (time.perf_counter() - started)


def milliseconds_to_resume(ask_and_answer: Callable[[], float]) -> float:
    return median(ask_and_answer() for _ in range(ANSWERS)) * 1000
