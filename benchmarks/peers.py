"""Ten empty steps in LangGraph or DBOS, as JSON. It runs in an environment of its own.

python -m benchmarks.peers langgraph|dbos DIRECTORY
"""

import json
import sqlite3
import sys
import time
import uuid
from collections.abc import Callable
from importlib.metadata import version
from itertools import pairwise
from typing import TypedDict

from benchmarks import timing

Engine = tuple[Callable[[], object], Callable[[], float]]
POLL_SECONDS = 0.01


def langgraph(directory: str) -> Engine:
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import END, START, StateGraph
    from langgraph.types import Command, interrupt

    class State(TypedDict):
        value: float

    def compiled(nodes: list[Callable[[State], State]]) -> object:
        graph = StateGraph(State)
        names = [f"s{number}" for number in range(len(nodes))]
        for name, node in zip(names, nodes, strict=True):
            graph.add_node(name, node)
        for edge in pairwise([START, *names, END]):
            graph.add_edge(*edge)
        return graph.compile(saver)

    def ask(state: State) -> State:
        interrupt("Go on?")
        return {"value": time.perf_counter()}

    def new_thread() -> dict:
        return {"configurable": {"thread_id": uuid.uuid4().hex}}

    def ask_and_answer() -> float:
        asking.invoke({"value": 0}, thread := new_thread(), durability="sync")
        answered = time.perf_counter()
        return asking.invoke(Command(resume="yes"), thread, durability="sync")["value"] - answered

    database = sqlite3.connect(f"{directory}/langgraph.sqlite3", check_same_thread=False)
    database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;")
    saver = SqliteSaver(database)
    plain, asking = compiled([lambda state: state] * timing.STEPS), compiled([ask])
    return lambda: plain.invoke({"value": 0}, new_thread(), durability="sync"), ask_and_answer


def dbos(directory: str) -> Engine:
    from dbos import DBOS
    from sqlalchemy import Engine as Database
    from sqlalchemy import event

    @event.listens_for(Database, "connect")
    def like_the_others(connection: sqlite3.Connection, record: object) -> None:
        connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;")

    DBOS(
        config={
            "name": "benchmark",
            "system_database_url": f"sqlite:///{directory}/dbos.sqlite3",
            "notification_listener_polling_interval_sec": POLL_SECONDS,
            "log_level": "ERROR",
        }
    )

    @DBOS.step()
    def nothing() -> None:
        pass

    @DBOS.workflow()
    def plain() -> None:
        for _ in range(timing.STEPS):
            nothing()

    @DBOS.workflow()
    def asking() -> float:
        DBOS.recv()
        return time.perf_counter()

    def ask_and_answer() -> float:
        handle = DBOS.start_workflow(asking)
        time.sleep(0.05)
        answered = time.perf_counter()
        DBOS.send(handle.workflow_id, "yes")
        return handle.get_result() - answered

    DBOS.launch()
    return plain, ask_and_answer


if __name__ == "__main__":
    name, directory = sys.argv[1:]
    run, ask_and_answer = {"langgraph": langgraph, "dbos": dbos}[name](directory)
    figures = [timing.milliseconds_a_run(run), timing.runs_a_second(run)]
    print(json.dumps([version(name), *figures, timing.milliseconds_to_resume(ask_and_answer)]))
