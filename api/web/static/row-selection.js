// Checkbox selection of a list's rows. Shift-click selects a range.
import { delegateEvent, queryAll } from "./dom.js";

let lastClickedCheckbox = null;

function updateSelectionCount() {
  const checkboxes = queryAll("[data-select-row]");
  const selectedCount = checkboxes.filter((checkbox) => checkbox.checked).length;
  const allMatchesCheckbox = document.querySelector("[data-select-all-matches]");
  if (allMatchesCheckbox && selectedCount < checkboxes.length) allMatchesCheckbox.checked = false;
  for (const counter of queryAll("[data-selected-count]")) {
    counter.textContent = allMatchesCheckbox?.checked ? allMatchesCheckbox.value : selectedCount;
  }
  for (const headerCheckbox of queryAll("[data-select-all-rows]")) {
    headerCheckbox.checked = selectedCount > 0 && selectedCount === checkboxes.length;
    headerCheckbox.indeterminate = selectedCount > 0 && selectedCount < checkboxes.length;
  }
}

function setAllChecked(checked) {
  for (const checkbox of queryAll("[data-select-row]")) checkbox.checked = checked;
  updateSelectionCount();
}

delegateEvent("click", "[data-select-row]", (checkbox, event) => {
  const checkboxes = queryAll("[data-select-row]");
  if (event.shiftKey && checkboxes.includes(lastClickedCheckbox)) {
    const [firstIndex, lastIndex] = [
      checkboxes.indexOf(lastClickedCheckbox),
      checkboxes.indexOf(checkbox),
    ].sort((a, b) => a - b);
    for (const checkboxInRange of checkboxes.slice(firstIndex, lastIndex + 1)) {
      checkboxInRange.checked = checkbox.checked;
    }
  }
  lastClickedCheckbox = checkbox;
  updateSelectionCount();
});

delegateEvent("change", "[data-select-all-rows]", (checkbox) => setAllChecked(checkbox.checked));
delegateEvent("change", "[data-select-all-matches]", () => setAllChecked(true));
delegateEvent("input", "form[data-filter]", () => setAllChecked(false));
document.addEventListener("page-refreshed", updateSelectionCount);
document.addEventListener("form-completed", () => setAllChecked(false));
