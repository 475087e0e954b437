// Keeps the wallboard of a display link current, with no session and nobody to reload it.
import { refreshPage } from "./live-refresh.js";

const POLL_INTERVAL_MILLISECONDS = 1000;
const TIMEOUT_MILLISECONDS = 5000;

async function pollDisplay() {
  // A request that hangs must neither stop the polling nor let an old board look current.
  const timeout = new Promise((resolve) => setTimeout(resolve, TIMEOUT_MILLISECONDS, { status: 0 }));
  const problem = await Promise.race([refreshPage(), timeout]);
  const isRevoked = problem?.status === 404;
  document.getElementById("offline").hidden = !problem || isRevoked;
  if (isRevoked) document.getElementById("main").textContent = problem.detail;
  setTimeout(pollDisplay, POLL_INTERVAL_MILLISECONDS);
}

if (document.querySelector("[data-display]")) setTimeout(pollDisplay, POLL_INTERVAL_MILLISECONDS);
