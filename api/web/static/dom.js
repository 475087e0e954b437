// DOM and request helpers that the other modules share.

/** Return the elements under `root` that match `selector`, as an array. */
export const queryAll = (selector, root = document) => [...root.querySelectorAll(selector)];

/** Call `handler(element, event)` for events within `selector`, including elements added later. */
export function delegateEvent(type, selector, handler) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handler(element, event);
  });
}

/** Parse `html` into a DocumentFragment. */
export function parseHtml(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

/** Store the preference `name` for one year, in a cookie that the server reads. */
export function setPreferenceCookie(name, value) {
  document.cookie = `switchbook_${name}=${value}; path=/; max-age=31536000; samesite=lax`;
}

/**
 * Return a function to call at the start of each request. It returns a predicate that is true until
 * the next request starts, so that stale responses can be discarded.
 */
export function createRequestSequencer() {
  let latestId = 0;
  return () => {
    const requestId = ++latestId;
    return () => requestId === latestId;
  };
}
