// A message at the foot of the window, which stays in sight however far the page is scrolled.

import { button, byId, make } from "./dom.js";

const NOTE_MILLISECONDS = 4000;
const notice = byId("notice");
let timer;

function hide() {
  if (notice.matches(":popover-open")) notice.hidePopover();
  document.body.append(notice);
}

function show(role, ...children) {
  clearTimeout(timer);
  hide();
  // Everything outside a modal dialog is inert, so the message moves into it.
  if (byId("viewer").open) byId("viewer").append(notice);
  notice.role = role;
  notice.replaceChildren(...children.filter(Boolean));
  notice.showPopover();
}

export function showError(message) {
  show("alert", make("span", {}, message), button("Dismiss", hide, "link"));
}

// `lasting` keeps the note until another replaces it.
export function showNote(message, { control, lasting } = {}) {
  show("status", make("span", {}, message), control);
  if (!lasting) timer = setTimeout(hide, NOTE_MILLISECONDS);
}

export function clearError() {
  if (notice.role === "alert") hide();
}

export { hide as hideNotice };
