"""Finding one's way in the console."""

from tests.support.server import TOKEN


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def labelled(page, name):
    return page.get_by_label(name, exact=True)


def figure(page, name):
    return page.locator(f"dt:text-is('{name}') + dd")


def chart(page, name):
    return page.get_by_role("img", name=name, exact=True)


def visit(page, server, route):
    if server.headers:
        page.goto(f"{server.url}/ui#token={TOKEN}")
        page.wait_for_url("**/ui#/")
    page.goto(f"{server.url}/ui#{route}")


def choose(page, content, name="table.csv"):
    page.get_by_label("choose a file").set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})


def confirm(page, action):
    button(page.get_by_role("dialog"), action).click()
