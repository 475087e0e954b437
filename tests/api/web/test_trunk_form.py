"""A trunk's form, which includes its write-only password."""

from contextlib import closing

from playwright.sync_api import expect

from domain.model.kinds import Trunk
from tests.api.web.page_actions import apply_card, click_button, get_sheet, get_textbox
from tests.support.servers import create_session_client

PASSWORD, CORRECTED_PASSWORD = "k3Xq9wLm2Zr", "k3Xq9wLm2Zt"


def get_stored_password(harness):
    (trunk,) = harness.configuration.all(Trunk)
    return harness.store.secret_store.get_secret(trunk.credential)


def test_trunk_is_created_and_corrected_with_its_password(open_page, harness):
    page = open_page("/trunks/new")
    form = page.locator("#object")
    form.get_by_text("SIP details").click()
    for label, value in {
        "Name": "Carrier",
        "Host": "127.0.0.1",
        "Port": "",
        "Username": "acct7x",
        "Password": PASSWORD,
        "Source addresses": "127.0.1.7, 127.0.2.1/24",
    }.items():
        get_textbox(form, label).fill(value)
    click_button(form, "Review")
    expect(form.locator("[data-field=source_addresses]")).to_contain_text("Use an IPv4 address")

    get_textbox(form, "Source addresses").fill("127.0.1.7, 127.0.2.0/24")
    click_button(form, "Review")
    apply_card(get_sheet(page))

    (trunk,) = harness.configuration.all(Trunk)
    assert (trunk.port, trunk.source_addresses) == (None, ("127.0.1.7", "127.0.2.0/24"))
    assert get_stored_password(harness) == PASSWORD

    page = open_page(f"/trunks/{trunk.id}")
    form = page.locator("#object")
    expect(get_textbox(form, "Port")).to_have_value("")
    assert PASSWORD not in page.content()
    get_textbox(form, "Password").fill(CORRECTED_PASSWORD)
    click_button(form, "Save")
    apply_card(get_sheet(page))

    assert get_stored_password(harness) == CORRECTED_PASSWORD
    expect(get_textbox(form, "Password")).to_have_value("")
    assert CORRECTED_PASSWORD not in page.content()


def test_only_admin_sets_password_through_form(harness, address):
    fields = {"name": "Carrier", "host": "127.0.0.1", "password": PASSWORD}
    body = {"fields": {name: {"value": value} for name, value in fields.items()}}

    with closing(create_session_client(address, harness.create_account("operator"))) as operator:
        assert 'data-field="password"' not in operator.get("/trunks/new").text
        assert operator.post("/trunks", json=body).status_code == 403
