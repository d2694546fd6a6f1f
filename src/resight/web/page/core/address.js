// The page's state lives after the # of its address, so Back, Forward, reload and bookmarks all work.

import { encodeParameters } from "./api.js";

// `picture` holds uploads as "ID:X,Y,W,H". `item` holds the sightings of the person who is sought, and `not`
// the rejections that the store does not hold. `open` is the sighting in the viewer.
const LISTS = ["picture", "item", "not", "camera"];
const VALUES = ["view", "person", "from", "to", "top", "rerank", "page", "open"];

let listener;
let shown = { state: currentState(), entry: history.state };

export function currentState() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries([
    ...LISTS.map((name) => [name, parameters.getAll(name)]),
    ...VALUES.map((name) => [name, parameters.get(name) ?? ""]),
  ]);
}

export const addressOf = (state) => `#${encodeParameters(state)}`;

// `callback` learns what kind of change it was: "navigation", "refresh" or "viewer".
export const onStateChange = (callback) => (listener = callback);

function write(method, changes, entry) {
  history[method](entry, "", addressOf({ ...currentState(), ...changes }));
  shown = { state: currentState(), entry };
}

// Moves to a new state, from which Back returns.
export function go(changes) {
  write("pushState", { page: "", open: "", ...changes }, null);
  return listener("navigation");
}

export const newSearch = (changes) =>
  go({ view: "", person: "", picture: [], item: [], not: [], ...changes });

// Corrects the address without loading anything.
export const amend = (changes) => write("replaceState", changes, history.state);

// Loads the view again, as after a decision. Back does not undo a decision, so this adds no step to it.
export function refresh(changes = {}) {
  amend(changes);
  return listener("refresh");
}

export function openViewer(item) {
  if (currentState().open) {
    amend({ open: item });
  } else {
    const below = Math.random();
    history.replaceState({ id: below }, "");
    write("pushState", { open: item }, { below });
  }
  listener("viewer");
}

export function closeViewer() {
  if (history.state?.below) return history.back();
  amend({ open: "" });
  listener("viewer");
}

window.addEventListener("popstate", () => {
  const { state, entry } = shown;
  if (entry?.below && entry.below === history.state?.id) {
    // Back has closed the viewer. What was decided in it must stay in the address.
    amend({ ...state, open: "" });
    listener("viewer");
  } else {
    shown = { state: currentState(), entry: history.state };
    listener("navigation");
  }
});
