import stat
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.browser import send, sign_in
from tests.support.processes import free_port


def assert_refused(result, cause):
    assert result.returncode == 1
    assert cause in result.stderr
    assert "Traceback" not in result.stderr


def test_a_new_install_keeps_a_private_key_and_later_edits_to_the_demo(new_install, first_user):
    install = new_install(embedded=True)
    ann = first_user(install)
    key = install.directory / "data" / "secret-key"
    secret = key.read_text()
    assert len(secret) >= 50
    assert (stat.S_IMODE(key.stat().st_mode), stat.S_IMODE(key.parent.stat().st_mode)) == (
        0o600,
        0o700,
    )

    edit = install.directory / "edit.yaml"
    edit.write_text(
        "{apiVersion: agentstration.io/v1, kind: Dashboard, metadata: {name: home},"
        " definition: {workspace: personal, entries: [{name: quick-answer}]}}"
    )
    install.command("apply", edit)
    install.start()
    assert [entry["name"] for entry in ann.listed("entries")] == ["quick-answer"]
    assert key.read_text() == secret
    assert "/setup" not in install.log
    assert_refused(install.command("serve", "--port", free_port(), check=False), "Another server")


def test_commands_that_start_together_on_a_new_install_all_succeed(new_install):
    install = new_install()
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(lambda name: install.command("adduser", name), ["a", "b", "c"])
        assert all("member of personal" in result.stdout for result in results)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"WORKPLACE_URL": "example.com"}, "WORKPLACE_URL must be an address"),
        ({"WORKPLACE_DATA_DIR": "/dev/null/data"}, "Cannot keep data in"),
        ({"WORKPLACE_WORKER_THREADS": "many"}, "must be a whole number"),
        ({"DATABASE_URL": "mysql://localhost/a"}, "must start with postgres://"),
        ({"AI_PROVIDER": "other"}, "AI_PROVIDER must be one of"),
    ],
)
def test_a_wrong_setting_is_named(new_install, variables, cause):
    install = new_install(variables, embedded=True)
    assert_refused(install.command("serve", "--port", install.port, check=False), cause)


def test_a_port_in_use_is_named(new_install, server):
    result = new_install(embedded=True).command("serve", "--port", server.port, check=False)
    assert_refused(result, f"Cannot listen on 127.0.0.1 port {server.port}")


def test_separate_processes_need_redis(new_install):
    assert_refused(new_install(embedded=True).command("worker", check=False), "need REDIS_URL")


def test_no_link_leaves_the_path_of_the_public_address(new_install, open_page):
    install = new_install()
    install.variables["WORKPLACE_URL"] = public = f"{install.url}/tools/ai/"
    install.start().command("adduser", "ann", "--password-stdin", stdin="a long phrase")
    page, addresses = open_page(public), []
    page.on("request", lambda request: addresses.append(request.url))
    page.on("websocket", lambda socket: addresses.append(socket.url.replace("ws", "http", 1)))
    sign_in(page, "ann", "a long phrase")
    send(page, "Hello")
    expect(page.get_by_label("Copy the reply")).to_be_visible()
    addresses += page.locator("a[href]").evaluate_all("links => links.map(link => link.href)")
    assert f"{public}hubs/workplace" in addresses
    assert [address for address in addresses if not address.startswith(public)] == []


def test_an_https_address_makes_cookies_secure(new_install):
    install = new_install({"WORKPLACE_URL": "https://work.example.com"}).start()
    proxied = {"Host": "work.example.com", "X-Forwarded-Proto": "https"}
    response = httpx.get(f"{install.url}/accounts/login/", headers=proxied, trust_env=False)
    assert "Secure" in response.headers["Set-Cookie"]
    assert "Strict-Transport-Security" in response.headers
    assert "https://work.example.com/setup?token=" in install.log
