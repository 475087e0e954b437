// Behaviour shared by every page: preferences, the menu, shortcuts and countdowns.
import { delegateEvent, queryAll, setPreferenceCookie } from "./dom.js";
import { refreshAll } from "./live-refresh.js";

delegateEvent("click", "[data-language]", (button) => {
  setPreferenceCookie("language", button.dataset.language);
  location.reload();
});

delegateEvent("click", "[data-theme-choice]", (button) => {
  setPreferenceCookie("theme", button.dataset.themeChoice);
  document.documentElement.dataset.theme = button.dataset.themeChoice;
});

delegateEvent("click", "[data-menu-toggle]", (button) => {
  button.ariaExpanded = String(document.body.classList.toggle("menu-open"));
});

delegateEvent("click", "body", (_, event) => {
  for (const menu of queryAll(".dropdown[open]")) {
    if (!menu.firstElementChild.contains(event.target)) menu.open = false;
  }
});

delegateEvent("click", "[data-fullscreen]", () =>
  document.querySelector(".main-column").requestFullscreen(),
);

delegateEvent("keydown", "body", (_, event) => {
  if (event.key !== "/" || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  (document.querySelector("main [type=search]") ?? document.querySelector("[type=search]"))?.focus();
});

// The server sends the remaining seconds, so the countdown is correct even if the browser's clock is not.
const deadlines = new WeakMap();

setInterval(() => {
  for (const countdown of queryAll("[data-seconds-left]")) {
    const initialSeconds = countdown.dataset.secondsLeft;
    if (deadlines.get(countdown)?.initialSeconds !== initialSeconds) {
      deadlines.set(countdown, { initialSeconds, expiresAt: Date.now() + initialSeconds * 1000 });
    }
    const remainingSeconds = Math.round((deadlines.get(countdown).expiresAt - Date.now()) / 1000);
    const formattedTime = new Date(Math.max(0, remainingSeconds) * 1000).toISOString().slice(11, 19);
    if (remainingSeconds < 86_400) countdown.textContent = formattedTime.replace(/^(00:)?0?/, "");
    if (remainingSeconds === -1) refreshAll();
  }
}, 1000);
