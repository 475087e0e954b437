"""Controls of nested models read back as the JSON that their declarations describe."""

from types import SimpleNamespace

from playwright.sync_api import expect

from api.web.form_controls import get_form_controls
from api.web.rendering import get_jinja_environment
from tests.api.web.page_actions import click_button, get_textbox, select_option
from tests.support.sample_menu import SampleMenu

FORM_TEMPLATE = """
{% from "macros/form_controls.html" import render_field with context %}
<form id="menu">
{% for control in controls %}{{ render_field(control, values[control.name]) }}{% endfor %}
</form>
"""


def read_form(page):
    main_url = page.locator("script[type=module]").get_attribute("src")
    return page.evaluate(
        "async (url) => (await import(url)).readFields(document.querySelector('#menu'))",
        main_url.replace("main.js", "fields.js"),
    )


def test_nested_models_are_displayed_edited_and_read_back(open_page, harness):
    forward = {"number": "15881", "trunks": [], "ring_seconds": "20"}
    option = {"digit": "1", "destination": str(harness.support.id), "caption": "", "memo": ""}
    values = {"name": "Menu", "memo": "", "options": [option | {"forward": forward}]}
    values["after_hours"] = None
    ui = SimpleNamespace(get_entity_path=lambda id: None, get_entity_name=lambda id: "Support")
    template = get_jinja_environment("en").from_string(FORM_TEMPLATE)
    html = template.render(controls=get_form_controls(SampleMenu), values=values, ui=ui)
    page = open_page("/devices/new")
    page.evaluate(
        "html => document.querySelector('main').insertAdjacentHTML('afterend', html)", html
    )
    assert read_form(page) == values

    click_button(page.locator("[data-field=forward]"), "Remove")
    select_option(page.locator("[data-field=options]"), "Destination", "Kim")
    after_hours = page.locator("[data-field=after_hours]")
    click_button(after_hours, "Add")
    get_textbox(after_hours, "Number").fill("15882")

    expect(after_hours.get_by_role("button", name="Add", exact=True)).to_be_hidden()
    assert read_form(page) == values | {
        "options": [option | {"destination": str(harness.kim.id), "forward": None}],
        "after_hours": forward | {"number": "15882"},
    }
