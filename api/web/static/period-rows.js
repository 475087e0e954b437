// Adds and removes rows in fields that hold a nested model, or a list of them.
import { delegateEvent } from "./dom.js";
import { markDirty } from "./fields.js";

function addRow(field, values = {}) {
  const row = field.querySelector(":scope > template").content.firstElementChild.cloneNode(true);
  for (const [name, value] of Object.entries(values)) {
    row.querySelector(`[data-field=${name}] input`).value = value;
  }
  field.querySelector(".rows").append(row);
  row.querySelector("input:not([type=hidden]), select, textarea, button").focus();
  markDirty(field);
}

delegateEvent("click", "[data-add-row]", (button) => addRow(button.closest("[data-field]")));

delegateEvent("click", "[data-remove-row]", (button) => {
  const field = button.closest("[data-field]");
  button.closest("[data-row]").remove();
  field.querySelector(":scope > [data-add-row]").focus();
  markDirty(field);
  field.dispatchEvent(new Event("change", { bubbles: true }));
});

delegateEvent("click", "[data-add-day]", ({ dataset: { addDay: day } }) => {
  const nextDay = new Date(Date.parse(day) + 86_400_000).toISOString().slice(0, 10);
  addRow(document.querySelector("[data-field=dated]"), { start: `${day}T00:00`, end: `${nextDay}T00:00` });
});
