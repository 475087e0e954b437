// A combobox that selects a referenced entity by name, from matches that the server returns.
import { createRequestSequencer, delegateEvent, parseHtml, queryAll } from "./dom.js";
import { sendRequest } from "./http.js";

const startRequest = createRequestSequencer();
const getPicker = (element) => element.closest(".picker");
const getListbox = (input) => getPicker(input).querySelector("[role=listbox]");
const getIdInput = (picker) => picker.querySelector("[data-picked-id]");
const dispatchInputEvent = (picker) => picker.dispatchEvent(new Event("input", { bubbles: true }));

async function loadOptions(input, query) {
  const isLatest = startRequest();
  const { html } = await sendRequest(
    `/pick?${new URLSearchParams({ kinds: input.dataset.kinds, q: query })}`,
  );
  if (!html || !isLatest() || document.activeElement !== input) return;
  getListbox(input).replaceChildren(parseHtml(html));
  input.ariaExpanded = "true";
  if (query) moveHighlight(input, 1);
}

function closeListbox(input) {
  startRequest();
  input.ariaExpanded = "false";
  input.removeAttribute("aria-activedescendant");
  getListbox(input).replaceChildren();
}

function moveHighlight(input, step) {
  const options = queryAll("[role=option]", getListbox(input));
  const index = options.findIndex((option) => option.ariaSelected === "true");
  const nextOption = options.at((Math.max(index, step < 0 ? 0 : -1) + step) % options.length);
  for (const option of options) option.ariaSelected = String(option === nextOption);
  if (nextOption) input.setAttribute("aria-activedescendant", nextOption.id);
  nextOption?.scrollIntoView({ block: "nearest" });
}

function selectOption(option) {
  const picker = getPicker(option);
  const input = picker.querySelector("[role=combobox]");
  const chips = picker.querySelector(".chips");
  const { value, name } = option.dataset;
  input.value = chips ? "" : name;
  if (!chips) getIdInput(picker).value = value;
  else if (!chips.querySelector(`[value="${value}"]`)) {
    const chip = picker.querySelector("template").content.firstElementChild.cloneNode(true);
    chip.querySelector("span").textContent = name;
    chip.querySelector("input").value = value;
    chips.append(chip);
  }
  closeListbox(input);
  dispatchInputEvent(picker);
}

delegateEvent("click", "[role=combobox]", (input) => {
  input.select();
  loadOptions(input, "");
});

delegateEvent("input", "[role=combobox]", (input) => {
  const idInput = getIdInput(getPicker(input));
  if (idInput) idInput.value = "";
  // Until the response arrives, the highlighted option matches the previous text.
  for (const option of queryAll("[role=option]", getListbox(input))) option.ariaSelected = "false";
  loadOptions(input, input.value);
});

delegateEvent("keydown", "[role=combobox]", (input, event) => {
  const isOpen = input.ariaExpanded === "true";
  const highlightedOption = getListbox(input).querySelector("[aria-selected=true]");
  if (event.isComposing) return;
  if (event.key === "ArrowDown" && !isOpen) loadOptions(input, "");
  else if (event.key === "ArrowDown") moveHighlight(input, 1);
  else if (event.key === "ArrowUp") moveHighlight(input, -1);
  else if (event.key === "Escape" && isOpen) closeListbox(input);
  else if (event.key === "Enter" && highlightedOption) selectOption(highlightedOption);
  else if (event.key === "Enter" && input.form?.matches("[data-filter]")) input.form.requestSubmit();
  else return;
  event.preventDefault();
});

delegateEvent("focusout", "[role=combobox]", (input) => {
  const exactMatches = queryAll("[role=option]", getListbox(input)).filter(
    (option) => option.dataset.name === input.value,
  );
  if (exactMatches.length === 1 && !getIdInput(getPicker(input))?.value) selectOption(exactMatches[0]);
  else closeListbox(input);
  clearUnpickedFilter(input);
});

delegateEvent("submit", "form[data-filter]", (form) =>
  queryAll("[role=combobox]", form).forEach(clearUnpickedFilter),
);

/** A filter sends only picked ids, so text without one would display a filter that is not applied. */
function clearUnpickedFilter(input) {
  if (input.form?.matches("[data-filter]") && !getIdInput(getPicker(input)).value) input.value = "";
}

delegateEvent("mousedown", "[role=listbox]", (_, event) => event.preventDefault());
delegateEvent("click", "[role=option]", selectOption);

delegateEvent("click", ".chips button", (button) => {
  const picker = getPicker(button);
  button.closest("li").remove();
  picker.querySelector("[role=combobox]").focus();
  dispatchInputEvent(picker);
});
