// Displays problem+json errors at the fields that they name, and toasts.
import { queryAll } from "./dom.js";
import { findField } from "./fields.js";

/** Remove every error message and invalid marker from `form`. */
export function clearProblem(form) {
  for (const errorElement of queryAll(".error", form)) errorElement.textContent = "";
  for (const input of queryAll("[aria-invalid]", form)) input.removeAttribute("aria-invalid");
}

/** Show each of `problem`'s field errors at its field, and the rest in `form` or in a toast. */
export function showProblem(form, problem) {
  const formErrorElement = form.querySelector(".error.form-error");
  const unmatchedErrors = problem.errors.filter(
    (fieldError) => !showAtField(findField(form, fieldError.field), fieldError.detail),
  );
  const hasFieldErrors = problem.status === 422 && problem.errors.length > 0;
  const summary = hasFieldErrors
    ? [...new Set(unmatchedErrors.map((fieldError) => fieldError.detail))].join("\n")
    : problem.detail;
  if (formErrorElement) formErrorElement.textContent = summary;
  else if (summary) showErrorToast(summary);
  // Browsers do not upload a file that was modified after it was selected.
  if (summary) for (const fileInput of queryAll("[type=file]", form)) fileInput.value = "";
  for (const [name, value] of Object.entries(problem.seen ?? {})) {
    findField(form, name).dataset.baseValue = JSON.stringify(value);
  }
  form.querySelector("[aria-invalid]")?.focus();
}

function showAtField(field, detail) {
  const errorElement = field?.querySelector(":scope > .error");
  if (!errorElement) return false;
  errorElement.textContent ||= detail;
  field.closest("details")?.toggleAttribute("open", true);
  field
    .querySelector("input:not([type=hidden], [hidden]), select, textarea")
    ?.setAttribute("aria-invalid", "true");
  return true;
}

/** Show `text` in an error toast. */
export function showErrorToast(text) {
  const toastElement = Object.assign(document.createElement("div"), {
    className: "toast danger",
    textContent: text,
  });
  showToast(toastElement);
}

/** Show `toastElement` for ten seconds, replacing the current toast. */
export function showToast(toastElement) {
  const container = document.getElementById("toasts");
  container.replaceChildren(toastElement);
  // Reopening the popover moves it above a dialog that was opened since.
  container.hidePopover();
  container.showPopover();
  setTimeout(() => toastElement.remove(), 10_000);
}
