// Drag selection on the week grid. The server converts the stroke into rows and renders the result.
import { delegateEvent, parseHtml } from "./dom.js";
import { isJsonEqual, markDirty, readField } from "./fields.js";
import { sendRequest } from "./http.js";
import { clearProblem, showProblem } from "./problems.js";

const DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const SLOTS_PER_DAY = 48;
const SLOT_MINUTES = 30;

function getCellAt(grid, event) {
  const box = grid.getBoundingClientRect();
  const toIndex = (fraction, count) => Math.min(count - 1, Math.max(0, Math.floor(fraction * count)));
  return {
    day: toIndex((event.clientY - box.top) / box.height, DAYS.length),
    slot: toIndex((event.clientX - box.left) / box.width, SLOTS_PER_DAY),
  };
}

function getCellRange(firstCell, secondCell) {
  const [top, left] = [Math.min(firstCell.day, secondCell.day), Math.min(firstCell.slot, secondCell.slot)];
  return {
    top,
    left,
    bottom: Math.max(firstCell.day, secondCell.day) + 1,
    right: Math.max(firstCell.slot, secondCell.slot) + 1,
  };
}

async function redrawGrid(field, stroke) {
  const weekly = readField(field);
  const form = field.closest("form");
  const { html, problem } = await sendRequest("/timetables/week", "POST", { weekly, stroke });
  // Typing, or another stroke, has changed the rows meanwhile.
  if (!isJsonEqual(readField(field), weekly)) return redrawGrid(field, stroke);
  clearProblem(field);
  if (problem) return stroke && showProblem(form, problem);
  const newContent = parseHtml(html);
  for (const selector of stroke ? [".week", ".rows"] : [".week"]) {
    field.querySelector(selector).replaceWith(newContent.querySelector(selector));
  }
  if (stroke) markDirty(field);
}

delegateEvent("pointerdown", "fieldset:enabled .week-grid", (grid, downEvent) => {
  const field = grid.closest("[data-field]");
  const startCell = getCellAt(grid, downEvent);
  const outline = grid.querySelector(".drag-selection");
  const active = !downEvent.target.matches(".active");
  const drawOutline = (event) => {
    const { top, left, bottom, right } = getCellRange(startCell, getCellAt(grid, event));
    const box = {
      x: left * SLOT_MINUTES,
      y: top * 10,
      width: (right - left) * SLOT_MINUTES,
      height: (bottom - top) * 10,
    };
    for (const [name, value] of Object.entries(box)) outline.setAttribute(name, value);
  };
  markDirty(field);
  drawOutline(downEvent);
  grid.setPointerCapture(downEvent.pointerId);
  grid.onpointermove = drawOutline;
  grid.onpointerup = (upEvent) => {
    grid.onpointermove = grid.onpointerup = null;
    const { top, left, bottom, right } = getCellRange(startCell, getCellAt(grid, upEvent));
    redrawGrid(field, {
      days: DAYS.slice(top, bottom),
      start: left * SLOT_MINUTES,
      minutes: (right - left) * SLOT_MINUTES,
      active,
    });
  };
});

delegateEvent("change", "[data-field=weekly]", (field) => redrawGrid(field, null));
