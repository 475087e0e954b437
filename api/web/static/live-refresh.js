// Polls the server, and updates the page in place when its data changes.
import { createRequestSequencer, parseHtml, queryAll } from "./dom.js";
import { sendRequest } from "./http.js";
import { morphNode } from "./morph.js";

const POLL_INTERVAL_MILLISECONDS = 1000;
const startRequest = createRequestSequencer();
let lastStateVersion = document.body.dataset.stateVersion;
let lastRefreshedAt = Date.now();

/** Fetch the page and update each [data-refresh-region]. Return the problem if the request failed. */
export async function refreshPage() {
  const isLatest = startRequest();
  lastRefreshedAt = Date.now();
  const { html, problem } = await sendRequest(location.href);
  if (!isLatest() || !html) return isLatest() ? problem : undefined;
  const newContent = parseHtml(html);
  for (const region of queryAll("[data-refresh-region]")) {
    const replacement = newContent.getElementById(region.id);
    if (replacement) morphNode(region, replacement);
  }
  document.dispatchEvent(new Event("page-refreshed"));
}

/** Update every element that has `newContent`'s data-fragment-url. Return true if any exist. */
export function updateFragment(newContent) {
  const copies = queryAll("[data-fragment-url]").filter(
    (candidate) => candidate.dataset.fragmentUrl === newContent.dataset.fragmentUrl,
  );
  for (const copy of copies) morphNode(copy, newContent.cloneNode(true));
  return copies.length > 0;
}

async function refreshFragment(fragment) {
  const { html } = await sendRequest(fragment.dataset.fragmentUrl);
  if (html && fragment.matches("[data-auto-refresh]")) {
    updateFragment(parseHtml(html).firstElementChild);
  }
}

/** Refresh the page and every open fragment. */
export const refreshAll = () =>
  Promise.all([refreshPage(), ...queryAll("[data-auto-refresh]").map(refreshFragment)]);

async function pollServer() {
  if (!document.hidden) {
    const { data, problem } = await sendRequest("/pulse");
    document.getElementById("offline").hidden = !problem || problem.status === 401;
    document.getElementById("signed-out").hidden = problem?.status !== 401;
    const refreshSeconds = document.querySelector("[data-refresh-seconds]")?.dataset.refreshSeconds ?? 30;
    const isRefreshDue = Date.now() - lastRefreshedAt >= Number(refreshSeconds) * 1000;
    if (data && (data.pulse !== lastStateVersion || isRefreshDue)) {
      lastStateVersion = data.pulse;
      await refreshAll();
    }
    if (data) document.body.dataset.csrf = data.csrf_token;
  }
  setTimeout(pollServer, POLL_INTERVAL_MILLISECONDS);
}

if (lastStateVersion) setTimeout(pollServer, POLL_INTERVAL_MILLISECONDS);

// Loads text that is slow to compute separately, so that it does not delay its card.
customElements.define(
  "lazy-text",
  class extends HTMLElement {
    async connectedCallback() {
      this.textContent ||= (await sendRequest(this.getAttribute("src"))).data?.text ?? "";
      this.closest("#panel .turn:nth-last-child(2) .plan")?.scrollIntoView({ block: "nearest" });
    }
  },
);
