// Submits forms that have data-method as JSON. The response is a problem, an HTML fragment or data.
import { delegateEvent, parseHtml, queryAll } from "./dom.js";
import { clearDirty, isJsonEqual, markSaved, readFields } from "./fields.js";
import { sendRequest } from "./http.js";
import { refreshAll, updateFragment } from "./live-refresh.js";
import { clearProblem, showErrorToast, showProblem, showToast } from "./problems.js";

const sheet = document.getElementById("sheet");
// The form that drafted the sheet's plan keeps its input until the plan is applied or submitted.
let completeDraftingForm = null;

function showFragment(fragment) {
  if (fragment.matches(".toast")) return showToast(fragment);
  if (fragment.dataset.fragmentUrl && updateFragment(fragment)) return;
  sheet.querySelector(".sheet-body").replaceChildren(fragment);
  if (!sheet.open) sheet.showModal();
  sheet.focus();
}

/** Mark `submittedValues` as saved, preserving any input entered since they were read. */
function completeSubmission(form, submittedValues) {
  const isUnchanged = isJsonEqual(readFields(form), submittedValues);
  markSaved(form, submittedValues.fields ?? {});
  if (isUnchanged && form.matches("[data-close-on-success]")) {
    form.closest("dialog").close();
    form.reset();
  }
  if (isUnchanged && form.matches("[data-reset-on-success]")) form.reset();
  const { reason } = form.elements;
  if (reason && reason.value === submittedValues.reason) reason.value = "";
  document.dispatchEvent(new Event("form-completed"));
}

function buildRequestBody(form, button) {
  const values = readFields(form);
  // A named button adds its value, or that of the control which its value names.
  if (button?.name) values[button.name] = form.elements[button.value]?.value ?? button.value;
  return values;
}

function sendFormRequest(form, button) {
  const url = button?.getAttribute("formaction") ?? form.getAttribute("action");
  const values = buildRequestBody(form, button);
  const file = form.querySelector("[type=file]")?.files[0];
  if (!file) return sendRequest(url, form.dataset.method, values);
  if ("sendFileName" in form.dataset) values.name = file.name;
  const query = new URLSearchParams(Object.entries(values).filter(([, value]) => value));
  return sendRequest(`${url}?${query}`, form.dataset.method, file);
}

async function submitForm(form, button) {
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  clearProblem(form);
  const submittedValues = readFields(form);
  const { html, problem } = await sendFormRequest(form, button);
  form.ariaBusy = null;
  if (problem) return showProblem(form, problem);
  if (form.dataset.redirect) return location.assign(form.dataset.redirect);
  const fragment = html && parseHtml(html).firstElementChild;
  if (fragment?.matches(".plan") && !form.closest(".plan")) {
    completeDraftingForm = () => completeSubmission(form, submittedValues);
  } else if (!form.closest(".plan")) {
    completeSubmission(form, submittedValues);
  } else if (["applied", "submitted"].includes(fragment?.dataset.state) && sheet.contains(form)) {
    completeDraftingForm?.();
  }
  if (fragment) showFragment(fragment);
  await refreshAll();
}

/** Make `button` the one of its form's [data-submit-option] buttons that Enter activates. */
function chooseButton(button) {
  for (const candidate of queryAll("[data-submit-option]", button.form)) {
    candidate.toggleAttribute("data-default-submit", candidate === button);
  }
}

delegateEvent("click", "[data-submit-option]", chooseButton);

// Setting the control that a button's value names, such as a trial's length, chooses that button.
delegateEvent("input", "form[data-method] [name]", (control) => {
  const button = queryAll("[data-submit-option]", control.form).find(
    (candidate) => candidate.value === control.name,
  );
  if (button) chooseButton(button);
});

delegateEvent("submit", "form[data-method]", (form, event) => {
  event.preventDefault();
  const isImplicit = event.submitter?.matches("[data-implicit-submit]");
  const button = isImplicit ? form.querySelector("[data-default-submit]") : event.submitter;
  if (!form.dataset.confirm || confirm(form.dataset.confirm)) submitForm(form, button);
});

delegateEvent("click", "[data-open-dialog]", async (button) => {
  const target = button.dataset.openDialog;
  if (target.startsWith("#")) return document.querySelector(target).showModal();
  const { html, problem } = await sendRequest(target);
  if (problem) showErrorToast(problem.detail);
  else showFragment(parseHtml(html).firstElementChild);
});

delegateEvent("click", "[data-close-dialog]", (button) => button.closest("dialog").close());

// Cancelled input must not be submitted with the next edit. "close" does not bubble.
document.addEventListener(
  "close",
  ({ target }) => {
    for (const form of queryAll("form[data-close-on-success]:has([data-dirty])", target)) {
      form.reset();
      clearDirty(form);
    }
  },
  { capture: true },
);

delegateEvent("click", "[data-discard-edits]", (button) => {
  clearProblem(button.form);
  clearDirty(button.form);
  refreshAll();
});

sheet.addEventListener("close", () => {
  if (sheet.open) return;
  const createdEntityLink =
    completeDraftingForm && sheet.querySelector("[data-state=applied] [data-redirect-if]");
  completeDraftingForm = null;
  sheet.querySelector(".sheet-body").replaceChildren();
  if (createdEntityLink && document.querySelector(createdEntityLink.dataset.redirectIf)) {
    location.assign(createdEntityLink.href);
  }
});

addEventListener("beforeunload", (event) => {
  if (queryAll("main form [data-dirty]").length) event.preventDefault();
});
