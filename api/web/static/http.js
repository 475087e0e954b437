// The console's HTTP client.

async function saveDownload(response) {
  const [, filename] = response.headers.get("Content-Disposition").match(/filename="(.*)"/);
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: filename }).click();
  setTimeout(URL.revokeObjectURL, 60_000, href);
}

/** Send `body` as JSON or a Blob, and return `{html}`, `{data}` or `{problem}`. Never throws. */
export async function sendRequest(url, method = "GET", body = undefined) {
  const headers = { "X-Switchbook-Script": "1", "X-CSRF-Token": document.body.dataset.csrf ?? "" };
  if (body && !(body instanceof Blob)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  try {
    const response = await fetch(url, { method, headers, body });
    const contentType = response.headers.get("Content-Type") ?? "";
    if (contentType.includes("problem+json")) return { problem: await response.json() };
    if (response.headers.has("Content-Disposition")) return { data: await saveDownload(response) };
    if (response.status === 204) return { data: {} };
    if (response.ok && contentType.includes("html")) return { html: await response.text() };
    if (response.ok) return { data: await response.json() };
  } catch {
    // A network error is reported in the same way as a proxy's error page.
  }
  return { problem: { status: 0, detail: document.body.dataset.networkError, errors: [] } };
}
