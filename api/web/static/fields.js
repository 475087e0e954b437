// A form is a tree of [data-field] elements. Each one's data-type selects its JSON reader.
import { delegateEvent, queryAll } from "./dom.js";

const getControl = (field) =>
  field.matches("input") ? field : field.querySelector("input, select, textarea");
const getValues = (selector, root) => queryAll(selector, root).map((input) => input.value);
const getRows = (field) => queryAll(":scope > .rows > [data-row]", field);

function getChildFields(parent) {
  const getOwner = (field) => field.parentElement.closest("[data-field], [data-row], form");
  return queryAll("[data-field]", parent).filter((field) => getOwner(field) === parent);
}

/** The input has no UTC offset, which is ambiguous when DST ends, so an unedited time is sent unchanged. */
function readDateTime(field) {
  const input = getControl(field);
  return (input.value === input.defaultValue && input.dataset.isoValue) || input.value || null;
}

/** A name that was typed but not picked is sent unchanged, so that the server rejects it. */
function readReference(field) {
  const reference = getValues("[data-picked-id]", field)[0] || getValues("[role=combobox]", field)[0];
  const nullChoice = field.querySelector("[data-null-choice]");
  if (!nullChoice) return reference || null;
  return nullChoice.checked ? null : reference;
}

const READERS = {
  text: (field) => getControl(field).value,
  optional: (field) => getControl(field).value || null,
  datetime: readDateTime,
  json: (field) => JSON.parse(getControl(field).value || "null"),
  boolean: (field) => getControl(field).checked,
  choices: (field) => getValues(":checked", field),
  text_list: (field) =>
    getControl(field)
      .value.split(/[\s,]+/)
      .filter(Boolean),
  ref: readReference,
  refs: (field) => getValues(".chips [type=hidden], [role=combobox]", field).filter(Boolean),
  rows: (field) => getRows(field).map(readFields),
  record: (field) => getRows(field).map(readFields)[0] ?? null,
  selected_rows: () => getValues("[data-select-row]:checked"),
  all_matches_selected: () => Boolean(document.querySelector("[data-select-all-matches]:checked")),
  all_edits: (field) => readEdits(getChildFields(field)),
  dirty_edits: (field) => readEdits(getChildFields(field).filter(isEdited)),
};

// In a bulk edit, a toggle that was reset to null (neither on nor off) is not an edit.
const isEdited = (field) =>
  field.matches("[data-dirty]") && (field.dataset.type !== "json" || readField(field) !== null);

const readEdits = (fields) =>
  Object.fromEntries(
    fields.map((field) => [
      field.dataset.field,
      { value: readField(field), seen: JSON.parse(field.dataset.baseValue) },
    ]),
  );

/** Return the JSON value of a [data-field] element. */
export const readField = (field) => READERS[field.dataset.type](field);

/** Return the values of the fields directly within `parent`, by field name. */
export const readFields = (parent) =>
  Object.fromEntries(getChildFields(parent).map((field) => [field.dataset.field, readField(field)]));

/** Return true if both values serialize to the same JSON. */
export const isJsonEqual = (first, second) => JSON.stringify(first) === JSON.stringify(second);

/** Mark the field that contains `element` as edited, so that a refresh preserves it. */
export function markDirty(element) {
  element.closest("[data-base-value]")?.toggleAttribute("data-dirty", true);
}

/** Mark every field of `form` as unedited. */
export function clearDirty(form) {
  for (const field of queryAll("[data-dirty]", form)) delete field.dataset.dirty;
}

/** Make `savedEdits` the fields' base values. A field that was edited again meanwhile stays dirty. */
export function markSaved(form, savedEdits) {
  const dirtyFields = queryAll("[data-dirty]", form);
  for (const field of dirtyFields.filter(({ dataset }) => dataset.field in savedEdits)) {
    const { value } = savedEdits[field.dataset.field];
    field.dataset.baseValue = JSON.stringify(value);
    field.toggleAttribute("data-dirty", !isJsonEqual(readField(field), value));
  }
}

/** Return the field at `path`, such as "weekly.2.end", or else its top-level field. */
export function findField(form, path) {
  const [name, rowIndex, rowFieldName] = (path ?? "").split(".");
  const findByName = (fieldName, root) =>
    root?.querySelector(`[data-field="${CSS.escape(fieldName)}"]:not(input)`);
  const field = findByName(name, form);
  return (field && findByName(rowFieldName, getRows(field)[rowIndex])) || field;
}

delegateEvent("input", "[data-base-value]", markDirty);
