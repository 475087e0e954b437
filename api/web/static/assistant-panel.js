// The assistant panel. The server stores the conversation; the browser stores its id and unsent text.
import { createRequestSequencer, delegateEvent, parseHtml, queryAll, setPreferenceCookie } from "./dom.js";
import { sendRequest } from "./http.js";
import { refreshAll } from "./live-refresh.js";
import { morphNode, resetControls } from "./morph.js";
import { clearProblem, showErrorToast, showProblem } from "./problems.js";

const panelElement = document.getElementById("panel");
const queryPanel = (selector) => panelElement.querySelector(selector);
const getConversationId = () =>
  queryPanel(".panel")?.dataset.conversation ?? localStorage.getItem("conversation");
const startRequest = createRequestSequencer();
const waitForNextPoll = () => new Promise((resolve) => setTimeout(resolve, 400));
let isSending = false;

/** Messages go to the conversation's model, whichever option was last selected. */
const showConversationModel = () => queryAll("[data-model]", panelElement).forEach(resetControls);

async function loadPanel(conversationRequest = { conversation: getConversationId() }) {
  const { html, problem } = await sendRequest("/panel", "POST", conversationRequest);
  if (problem) {
    showConversationModel();
    return showErrorToast(problem.detail);
  }
  const newContent = parseHtml(html).firstElementChild;
  localStorage.setItem("conversation", newContent.dataset.conversation);
  if (panelElement.firstElementChild) morphNode(panelElement.firstElementChild, newContent);
  else panelElement.append(newContent);
  showConversationModel();
  queryPanel("textarea").value ||= sessionStorage.getItem("unsent") ?? "";
  queryPanel(".thread").scrollTop = queryPanel(".thread").scrollHeight;
  // A message sent from the previous page is still being processed.
  if (queryPanel("[data-busy]") && !isSending) pollProgress().then(() => loadPanel());
}

async function pollProgress() {
  for (;;) {
    await waitForNextPoll();
    const { data } = await sendRequest(`/api/assistant/conversations/${getConversationId()}/progress`);
    if (data?.progress) queryPanel(".progress-text").textContent = data.progress;
    else if (!isSending) return;
  }
}

async function sendMessage(text) {
  if (!text.trim() || queryPanel("[data-busy]")) return false;
  const form = queryPanel("form");
  isSending = true;
  clearProblem(form);
  queryPanel(".panel").toggleAttribute("data-busy", true);
  queryPanel(".pending .user-message").textContent = text;
  queryPanel(".thread").scrollTop = queryPanel(".thread").scrollHeight;
  pollProgress();
  const { problem } = await sendRequest(`/panel/${getConversationId()}`, "POST", {
    text,
    mode: queryPanel(".panel").dataset.mode,
  });
  isSending = false;
  queryPanel(".panel").toggleAttribute("data-busy", false);
  if (problem) showProblem(form, problem);
  if (problem?.status !== 0) await Promise.all([loadPanel(), refreshAll()]);
  queryPanel("textarea").focus();
  return !problem;
}

function setComposerText(text) {
  queryPanel("textarea").value = text;
  sessionStorage.setItem("unsent", text);
  showCompletions(text);
}

async function showCompletions(line) {
  const isLatest = startRequest();
  const request =
    line &&
    queryPanel(".panel.direct") &&
    sendRequest(`/api/assistant/completions?${new URLSearchParams({ line })}`);
  const { words: completions = [], start = 0 } = (await request)?.data ?? {};
  if (!isLatest()) return;
  const buttons = completions.slice(0, 8).map((completion) => {
    const button = Object.assign(document.createElement("button"), {
      type: "button",
      textContent: completion,
    });
    button.dataset.completion = `${[...line].slice(0, start).join("")}${completion} `;
    return button;
  });
  queryPanel(".suggestions").replaceChildren(...buttons);
}

async function setPanelOpen(isOpen, conversationRequest) {
  panelElement.classList.toggle("open", isOpen);
  // On a phone the panel covers the page, so it must not reopen after navigation.
  setPreferenceCookie("panel", isOpen && matchMedia("(width >= 1100px)").matches ? "open" : "");
  document.querySelector(".panel-toggle").ariaExpanded = String(isOpen);
  if (isOpen) await loadPanel(conversationRequest);
  (isOpen ? queryPanel("textarea") : document.querySelector(".panel-toggle"))?.focus();
}

delegateEvent("submit", "[data-composer]", async (form, event) => {
  event.preventDefault();
  const text = form.elements.text.value;
  setComposerText("");
  if (!(await sendMessage(text))) setComposerText(form.elements.text.value || text);
});

delegateEvent("keydown", "[data-composer] textarea", (input, event) => {
  if (event.isComposing || event.shiftKey) return;
  const [suggestion] = queryAll("[data-completion]", panelElement);
  if (event.key === "Enter") {
    input.form.requestSubmit();
  } else if (event.key === "ArrowRight" && suggestion && input.selectionStart === input.value.length) {
    suggestion.click();
  } else if (event.key === "ArrowUp" && !input.value) {
    const lastMessage = queryAll(".turn:not(.pending) .user-message", panelElement).at(-1);
    setComposerText(lastMessage?.textContent ?? "");
  } else {
    return;
  }
  event.preventDefault();
});

delegateEvent("input", "[data-composer] textarea", (input) => {
  sessionStorage.setItem("unsent", input.value);
  showCompletions(input.value);
});

delegateEvent("click", "[data-completion]", (button) => {
  queryPanel("textarea").focus();
  setComposerText(button.dataset.completion);
});

delegateEvent("click", "[data-send-message]:not([aria-pressed=true])", (button) =>
  sendMessage(button.dataset.sendMessage),
);
delegateEvent("click", "[data-new-conversation]", () => setPanelOpen(true, {}));
delegateEvent("click", "[data-resume-conversation]", (button) =>
  setPanelOpen(true, { conversation: button.dataset.resumeConversation }),
);
delegateEvent("click", "[data-panel-toggle]", () => setPanelOpen(!panelElement.matches(".open")));
delegateEvent("change", "[data-model]", (select) =>
  loadPanel({ model: select.value }).then(() => sendMessage("/assistant")),
);

delegateEvent("keydown", ".console", (_, event) => {
  if (event.key !== "." || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  setPanelOpen(!panelElement.matches(".open"));
});

// The next user must not see the previous user's unsent text.
if (location.pathname === "/sign-in") sessionStorage.removeItem("unsent");
if (panelElement?.matches(".open")) loadPanel();
