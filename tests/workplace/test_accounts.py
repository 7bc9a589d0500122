import re

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.browser import send, sign_in

PASSWORD = "correct horse battery"


def post_form(http, address, **fields):
    http.get(address)
    return http.post(address, data={"csrfmiddlewaretoken": http.cookies["csrftoken"], **fields})


def test_a_newcomer_goes_from_the_printed_link_to_a_labelled_reply(new_install, open_page):
    install = new_install().start()
    link = re.findall(r"http\S+/setup\?\S+", install.log)[-1]
    assert httpx.get(f"{link}x", trust_env=False).status_code == 404
    assert httpx.get(f"{install.url}/setup", trust_env=False).status_code == 404

    page = open_page(link)
    page.get_by_label("Username").fill("admin")
    for password in ("password", PASSWORD):
        page.get_by_label("Password", exact=True).fill(password)
        page.get_by_label("Password confirmation").fill(password)
        page.get_by_role("button", name="Create account").click()
        if password != PASSWORD:
            expect(page.get_by_role("alert")).to_contain_text("too common")
    expect(page).to_have_url(f"{install.url}/w/personal/d/home")
    expect(page.locator(".stand-in")).to_contain_text("No real model is connected")

    page.get_by_role("link", name="Quick answer").click()
    send(page, "Is anyone there?")
    expect(page.locator(".prose blockquote")).to_have_text("Is anyone there?")
    page.get_by_role("link", name="Connect a model").click()
    expect(page.get_by_text("AI_PROVIDER=ollama")).to_be_visible()
    assert httpx.get(link, trust_env=False).status_code == 404
    assert page.goto(f"{install.url}/console/").ok


def test_signing_in_returns_to_the_page_and_signing_out_ends_it(company, open_page):
    ann = company.person(password=PASSWORD)
    address = f"{company.url}/w/{company.name}/interactions"
    page = open_page(address)
    sign_in(page, ann.user.username, "not the password")
    expect(page.get_by_role("alert")).to_contain_text("not correct")
    sign_in(page, ann.user.username, PASSWORD)
    expect(page).to_have_url(address)

    page.get_by_role("button", name=company.name).click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    page.goto(address)
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_five_wrong_passwords_lock_the_account_for_a_while(company):
    name = company.person(password=PASSWORD).user.username
    with httpx.Client(base_url=company.url, trust_env=False) as http:
        for _ in range(5):
            post_form(http, "/accounts/login/", login=name, password="guess")
        response = post_form(http, "/accounts/login/", login=name, password=PASSWORD)
        assert "Too many failed login attempts" in response.text
        assert "sessionid" not in http.cookies

        # The Console has no form of its own to go around the limit by.
        response = post_form(http, "/console/login/", username=name, password=PASSWORD)
        assert response.headers["Location"].startswith("/accounts/login/")


def test_a_password_can_be_changed(company):
    ann = company.person(password=PASSWORD)
    new = {"password1": "another phrase", "password2": "another phrase"}
    client = ann.django_client()
    assert client.get("/accounts/password/change/").status_code == 200
    assert client.post("/accounts/password/change/", {"oldpassword": PASSWORD, **new}).url == "/"
    ann.user.refresh_from_db()
    assert ann.user.check_password("another phrase")


@pytest.mark.parametrize("path", ["/accounts/login/", "/api/", "/nothing-here"])
def test_pages_carry_a_strict_policy(server, path):
    headers = httpx.get(server.url + path, trust_env=False).headers
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert headers["X-Content-Type-Options"] == "nosniff"


def test_an_unknown_host_is_told_what_to_set(server):
    response = httpx.get(server.url, headers={"Host": "x.test"}, trust_env=False)
    assert (response.status_code, "WORKPLACE_URL" in response.text) == (400, True)


def test_someone_in_no_workspace_is_told_so(ann):
    ann.user.memberships.all().delete()
    assert "not in a workspace" in ann.django_client().get("/").text
