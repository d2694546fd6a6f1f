// Storing what the user decides, and taking it back.

import { currentState, refresh } from "./address.js";
import { postJson, request } from "./api.js";
import { actionButton } from "./keys.js";
import { showNote } from "./notices.js";

// For each step: the ids of the decisions that it stored, and the page's state before it.
const steps = [];

export const same = (items) => ({ same: true, items });
export const different = (items, others) => ({ same: false, items, others });

// While the page is loading, a key press would act on a card that is about to be replaced.
async function unlessBusy(work) {
  if (document.body.ariaBusy === "true") return;
  document.body.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    await refresh();
    throw error;
  }
}

// Stores `decisions`, makes `changes` to the address, and says `message`.
export function decide(decisions, message, changes = {}) {
  return unlessBusy(async () => {
    const step = { ids: [], before: currentState() };
    for (const decision of decisions) step.ids.push((await postJson("/api/decisions", decision)).decision);
    steps.push(step);
    showNote(message);
    await refresh(changes);
  });
}

function undo() {
  return unlessBusy(async () => {
    const { ids, before } = steps.pop();
    for (const id of ids.toReversed()) await request(`/api/decisions/${id}`, { method: "DELETE" });
    showNote("Undone.");
    await refresh(before);
  });
}

export const undoButton = () => steps.length > 0 && actionButton({ label: "Undo", keys: ["U"], run: undo });

// `decides` tells the viewer to move on to the next sighting afterwards.
export const confirmAction = (run) => ({
  label: "Same person",
  sign: "✓",
  keys: ["Y", "+"],
  style: "yes",
  decides: true,
  run,
});
export const rejectAction = (run) => ({
  label: "Not this person",
  sign: "✕",
  keys: ["N", "-"],
  style: "no",
  decides: true,
  run,
});
