// A form with data-filter filters its page on input, and stores the filter in the URL.
import { delegateEvent } from "./dom.js";
import { refreshPage } from "./live-refresh.js";
import { clearProblem, showProblem } from "./problems.js";

const DEBOUNCE_MILLISECONDS = 120;
let debounceTimer;

async function applyFilter(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
  const problem = await refreshPage();
  clearProblem(form);
  if (problem) showProblem(form, problem);
}

delegateEvent("input", "form[data-filter]", (form) => {
  clearTimeout(debounceTimer);
  debounceTimer = setTimeout(applyFilter, DEBOUNCE_MILLISECONDS, form);
});

delegateEvent("submit", "form[data-filter]", (form, event) => {
  event.preventDefault();
  applyFilter(form);
});

delegateEvent("click", "a[data-replace-url]", (link, event) => {
  event.preventDefault();
  history.replaceState(null, "", link.href);
  refreshPage();
});
