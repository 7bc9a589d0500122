import shutil

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def launch_chromium(playwright):
    """The one on PATH, or else Playwright's own."""
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


def send(page, text):
    page.locator("[data-primary]").fill(text)
    page.get_by_role("button", name="Send").click()


def sign_in(page, username, password):
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()
