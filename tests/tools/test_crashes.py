"""One install is killed with a write at each boundary of a tool call, and starts again."""

import json
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.support.people import flow_manifests, manifest, unique
from tests.support.processes import eventually
from tests.support.steps import agent, output
from tests.support.tools import Counting, acting, asking_for, call, tool_manifests


def scripted(marker, *tools, then):
    words = " ".join(asking_for(tool, marker) for tool in tools)
    script = {"instructions": f"SCRIPT {words} THEN {then}"}
    return {"writer": acting("books", *tools)["writer"] | script}


@pytest.fixture(scope="module")
def after(module_install, stub, counting, tmp_path_factory):
    """Each conversation is named for where its write stood at the kill."""
    install, ann = module_install(stub.variables)
    scenes = {
        "planned": ([call("slow", "write")], None, ""),
        "approved": ([call("slow", "pay")], None, ""),
        "working": ([call("books", "write")], None, "HOLD"),
        "lost": ([call("books", "write")], None, "HOLD"),
        "safe": ([call("books", "read")], None, "HOLD"),
        "committed": ([call("books", "write"), agent("a", "${input.request} HOLD0")], None, ""),
        "answered": ([agent("a")], ("write",), ""),
        "half": ([agent("a")], ("write", "pay"), ""),
    }
    markers = {name: unique(name) for name in scenes}
    with closing(Counting(tmp_path_factory.mktemp("slow")).start()) as slow:
        manifests = tool_manifests("books", counting.over_http)
        manifests += tool_manifests("slow", slow.over_http)
        for name, (steps, tools, _words) in scenes.items():
            then = "HOLD0 SAY Done THEN SAY Done" if name == "answered" else "SAY Done"
            agents = tools and scripted(markers[name], *tools, then=then)
            manifests += flow_manifests(name, *steps, output("Done"), agents=agents)
        placed = [{"name": name} for name in scenes]
        manifests.append(manifest("Dashboard", "all", workspace="personal", entries=placed))
        (path := install.directory / "flows.json").write_text(json.dumps(manifests))
        install.command("apply", path)

        (slow.directory / "stall").touch()
        talks = {
            name: ann.start(name, f"{markers[name]} {words}".strip(), wait=False)
            for name, (_steps, _tools, words) in scenes.items()
        }
        talks["approved"].settle().answer(True, wait=False)
        talks["half"].settle()
        eventually((slow.directory / "stalled").exists)
        for name in ("working", "lost", "safe"):
            counting.await_call(markers[name])
        for name in ("committed", "answered"):
            stub.await_hold(markers[name])
        install.kill()

        (slow.directory / "stall").unlink()
        install.start()
        eventually(lambda: stub.states(markers["committed"]) == ["hung up", "held"], 30)
        stub.release()
        yield SimpleNamespace(
            talks={name: talk.settle(30) for name, talk in talks.items()},
            calls=lambda name: counting.calls(markers[name]) + slow.calls(markers[name]),
        )


@pytest.mark.parametrize("name", ["planned", "approved", "answered", "committed"])
def test_a_write_whose_state_is_known_happens_once_and_nobody_is_asked(after, name):
    talk = after.talks[name]
    assert (talk.task()["status"], len(after.calls(name))) == ("completed", 1)
    assert len(talk.questions()) == (name == "approved")


@pytest.mark.parametrize(("name", "happened"), [("working", True), ("lost", False)])
def test_a_write_in_flight_is_sent_again_only_on_a_persons_word(after, name, happened):
    [question] = after.talks[name].questions()
    assert (question["kind"], len(after.calls(name))) == ("confirmation", 1)
    assert name in question["description"]
    assert after.talks[name].answer(happened)["content"] == "Done"
    keys = [call["idempotencyKey"] for call in after.calls(name)]
    assert (len(keys), len(set(keys))) == (1 if happened else 2, 1)


def test_a_safe_call_in_flight_is_sent_again_under_its_key(after):
    first, second = after.calls("safe")
    assert (first, after.talks["safe"].task()["status"]) == (second, "completed")


def test_a_turn_that_wrote_and_then_needed_approval_writes_once(after):
    assert [call["tool"] for call in after.calls("half")] == ["write"]
    assert after.talks["half"].answer(True)["content"] == "Done"
    assert [call["tool"] for call in after.calls("half")] == ["write", "pay"]
