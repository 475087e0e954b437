// Patches the DOM in place to match newly fetched HTML.
import { queryAll } from "./dom.js";

const CLIENT_STATE_ATTRIBUTES = [
  "open",
  "aria-expanded",
  "aria-activedescendant",
  "aria-busy",
  "data-default-submit",
];

/** Update `target` to match `source`, preserving focus, scroll position and unsaved input. */
export function morphNode(target, source) {
  if (target.nodeType !== Node.ELEMENT_NODE) {
    if (target.nodeValue !== source.nodeValue) target.nodeValue = source.nodeValue;
    return;
  }
  if (target.matches("[data-skip-morph], [data-dirty], dialog[open]")) return;
  for (const name of new Set([...target.getAttributeNames(), ...source.getAttributeNames()])) {
    const value = source.getAttribute(name);
    if (CLIENT_STATE_ATTRIBUTES.includes(name) || value === target.getAttribute(name)) continue;
    if (value === null) target.removeAttribute(name);
    else target.setAttribute(name, value);
  }
  morphChildren(target, source);
  if (target.matches("[data-base-value]")) resetControls(target);
}

// An option is matched by value, so that the selection does not move to another when the list changes.
const getNodeKey = (node) =>
  `${node.nodeName} ${node.id ?? ""} ${node.nodeName === "OPTION" ? node.value : (node.dataset?.key ?? "")}`;

function morphChildren(target, source) {
  const unmatchedByKey = Map.groupBy(target.childNodes, getNodeKey);
  const newChildren = [...source.childNodes].map((child) => {
    const match = unmatchedByKey.get(getNodeKey(child))?.shift();
    if (match) morphNode(match, child);
    return match ?? child;
  });
  for (const child of [...unmatchedByKey.values()].flat()) child.remove();
  let cursor = target.firstChild;
  for (const child of newChildren) {
    if (child === cursor) cursor = cursor.nextSibling;
    else target.insertBefore(child, cursor);
  }
}

/** Reset the controls within `field` to the values that the server rendered. */
export function resetControls(field) {
  for (const input of queryAll("input, textarea", field)) {
    if (input.value !== input.defaultValue && input.type !== "checkbox") input.value = input.defaultValue;
    input.checked = input.defaultChecked;
  }
  for (const option of queryAll("option", field)) option.selected = option.defaultSelected;
}
