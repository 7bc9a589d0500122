import re
import time

import httpx
import pytest

from apps.work.models import Mail
from tests.support.people import unique
from tests.support.processes import eventually
from tests.support.steps import agent, ask, output


@pytest.fixture
def addressed(company):
    return lambda: company.person(email=f"{unique()}@example.com")


def subjects(sink, person):
    return [mail["Subject"].partition(":")[0] for mail in sink.to(person)]


def waiting_for(person):
    return Mail.objects.filter(notification__user=person.user)


def test_an_approver_is_mailed_despite_refusals_and_no_link_decides(company, ann, sink, addressed):
    approver, secret = addressed(), unique("secret")
    sink.refusals[approver.user.email] = 1
    named = {"users": [approver.user.username]}
    entry = company.offer_flow(ask("q", "approval", details=secret, approvers=named), output())
    conversation = ann.start(entry, secret)
    [mail] = eventually(lambda: sink.to(approver))
    assert secret not in mail.as_string()
    links = re.findall(r"http\S+", mail.get_content())
    assert f"/approvals/{conversation.action['pendingActionId']}" in links[0]
    for link in links:
        assert httpx.get(link, trust_env=False).status_code == 302
        cookies = {"sessionid": approver.cookie()}
        assert httpx.get(link, cookies=cookies, trust_env=False).status_code == 200
    assert [question["status"] for question in conversation.questions()] == ["pending"]


def test_only_those_who_still_need_it_get_a_mail_and_a_reminder(company, sink, addressed):
    slow, quick, quiet, looking = people = [addressed() for _ in range(4)]
    quiet.django_client().post(f"/w/{company.name}/notifications/mail", {"wanted": "no"})
    entry, watcher = company.offer_flow(ask("q", timeout="PT9S"), output()), looking.django_client()
    quick.start(entry, "Go").answer("Now")
    watcher.post(f"{looking.start(entry, 'Go').page}/seen")
    for person in (quiet, slow):
        person.start(entry, "Go")
    eventually(lambda: len(sink.to(slow)) >= 2)
    reminder = "Reminder, a question expires soon"
    assert [subjects(sink, person) for person in people] == [
        ["Your answer is needed", reminder],
        [],
        [],
        [reminder],
    ]


def test_a_long_task_is_mailed_unless_its_end_was_seen(company, stub, sink, addressed):
    entry, marker = company.offer_flow(agent("a")), unique()
    away, present, brief = people = [addressed() for _ in range(3)]
    talks = [person.start(entry, f"{marker} HOLD0", wait=False) for person in (present, away)]
    eventually(lambda: stub.states(marker) == ["held"] * 2)
    time.sleep(2)
    brief.start(company.offer_flow(output()), "Go")
    stub.release()
    present.django_client().post(f"{talks[0].settle().page}/seen")
    eventually(lambda: sink.to(away))
    assert [subjects(sink, person) for person in people] == [["Task finished"], [], []]
    assert not waiting_for(brief).exists()
