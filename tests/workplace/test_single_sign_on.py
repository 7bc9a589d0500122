"""Against a real OpenID Connect provider on loopback."""

import sys
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.people import flow_manifests, publish
from tests.support.processes import free_port, serving
from tests.support.steps import ask, output

LOGIN = "/accounts/oidc/company/login/"


@pytest.fixture(scope="module")
def office(module_install):
    issuer = f"http://127.0.0.1:{(port := free_port())}"
    variables = {
        "OIDC_ISSUER": issuer,
        "OIDC_CLIENT_ID": "workplace",
        "OIDC_CLIENT_SECRET": "client-secret",
        "OIDC_REQUIRED_GROUP": "staff",
        "no_proxy": "127.0.0.1,localhost",
    }
    with serving([sys.executable, "-m", "oidc_provider_mock", "--port", port], port) as provider:
        install, ann = module_install(variables)
        review = ask("review", "approval", approvers={"groups": ["finance"]})
        publish(install, *flow_manifests("spend", review, output("Spent")))
        yield SimpleNamespace(install=install, ann=ann, issuer=issuer, provider=provider)
    assert "Traceback" not in install.log and "client-secret" not in install.log


def register(office, subject, **claims):
    claims = {"preferred_username": subject, "groups": ["staff"], **claims}
    address = f"{office.issuer}/users/{subject}"
    httpx.put(address, json=claims, trust_env=False).raise_for_status()


def sign_in(office, subject, **claims):
    """The page on which a browser would end."""
    register(office, subject, **claims)
    with httpx.Client(trust_env=False, follow_redirects=True) as browser:
        at_provider = browser.get(office.install.url + LOGIN)
        assert parse_qs(urlsplit(str(at_provider.url)).query)["code_challenge"]
        return browser.post(at_provider.url, data={"sub": subject})


def test_a_newcomer_signs_in_and_lands_in_the_default_workspace(office, open_page):
    register(office, "dana")
    page = open_page(office.install.url)
    page.get_by_role("link", name="Use your company account").click()
    page.locator("input[name=sub]").fill("dana")
    page.locator("input[name=sub]").press("Enter")
    expect(page.locator("#account-menu")).to_contain_text("dana")
    assert "/w/personal" in page.url


def test_groups_follow_the_claim_at_each_sign_in(office):
    sign_in(office, "erin", groups=["staff", "finance"])
    conversation = office.ann.start("spend", "A chair")
    assert conversation.task()["status"] == "actionRequired"
    sign_in(office, "erin", groups=["staff"])
    assert conversation.task()["error"]["code"] == "too_few_approvers"


def test_nobody_gives_themselves_a_password_to_outlast_the_provider(office):
    cookies = sign_in(office, "gil").request.headers["Cookie"]
    address = f"{office.install.url}/accounts/password/set/"
    page = httpx.get(address, headers={"Cookie": cookies}, trust_env=False)
    assert (page.status_code, "no password here" in page.text) == (403, True)


def test_only_the_required_group_gets_in(office):
    page = sign_in(office, "guest", groups=["visitors"])
    assert (page.status_code, "Only members of staff" in page.text) == (403, True)


def test_an_account_is_taken_over_only_by_its_verified_address(office):
    office.install.command("adduser", "finn", "--email", "finn@example.com")
    claims = {"preferred_username": "FINN", "email": "Finn@example.com"}
    assert sign_in(office, "first", **claims).status_code == 409
    assert ">finn</p>" in sign_in(office, "second", **claims, email_verified=True).text
    assert sign_in(office, "third", **claims, email_verified=True).status_code == 409


def test_an_unverified_address_does_not_lock_out_its_owner(office):
    sign_in(office, "squatter", email="cfo@example.com")
    assert ">cfo</p>" in sign_in(office, "cfo", email="cfo@example.com", email_verified=True).text


def test_a_name_is_made_fit(office):
    assert ">Sean-O-Brien</p>" in sign_in(office, "7", preferred_username="Sean O'Brien").text


def test_a_callback_that_nobody_began_signs_nobody_in(office):
    page = httpx.get(f"{office.install.url}{LOGIN}callback/?code=a&state=b", trust_env=False)
    assert (page.status_code, "Start again" in page.text) == (400, True)


def test_the_same_subject_at_another_issuer_is_someone_else(office):
    sign_in(office, "8", preferred_username="hana")
    assert ">hana</p>" in sign_in(office, "8", preferred_username="ivan").text
    office.install.stop()
    office.install.variables["OIDC_ISSUER"] = office.issuer.replace("127.0.0.1", "localhost")
    office.install.start()
    assert ">ivan</p>" in sign_in(office, "8", preferred_username="ivan").text


def test_a_provider_that_is_down_is_named(office):
    office.provider.terminate()
    office.provider.wait()
    page = httpx.get(office.install.url + LOGIN, trust_env=False)
    assert (page.status_code, "cannot be reached" in page.text) == (503, True)
