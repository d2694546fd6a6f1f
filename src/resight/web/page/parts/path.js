// A person's confirmed sightings in order of time, and the rejected ones, as lists in the side panel.

import { openViewer } from "../core/address.js";
import { button, counted, fileName, make } from "../core/dom.js";
import { calendarDay, clockTime, whenSeen } from "../core/times.js";
import { cropImage, linked, smallButton } from "./cards.js";

// Steps are lettered, so that they cannot be taken for the results' ranks: A to Z, then AA.
export const stepLabel = (index) =>
  (index >= 26 ? stepLabel(Math.floor(index / 26) - 1) : "") + String.fromCharCode(65 + (index % 26));

function steps(entries) {
  const days = new Set(
    entries.map(({ sighting }) => sighting.time && calendarDay(sighting.time)).filter(Boolean),
  );
  const step = ({ sighting, label, actions }) => {
    const when = [
      days.size > 1 && sighting.time && calendarDay(sighting.time),
      sighting.time ? clockTime(sighting.time) : whenSeen(sighting),
    ]
      .filter(Boolean)
      .join(", ");
    const words = make("span", {}, make("b", {}, sighting.camera ?? fileName(sighting.path)), when);
    const open = button(
      [label && make("b.mark.confirmed", {}, label), cropImage(sighting.item), words],
      () => openViewer(sighting.item),
      "step",
    );
    const tools = actions.filter((action) => action.decides).map(smallButton);
    // Keys act on the focused card, and never on these rows.
    for (const tool of tools)
      Object.assign(tool, { title: tool.ariaLabel, ariaKeyShortcuts: null }).removeAttribute("data-keys");
    return make("li", {}, linked(open, sighting.item), tools);
  };
  return make("ol.path", {}, entries.map(step));
}

export function pathPanel(confirmed, exportButton) {
  const title = make("div.heading", {}, make("h3", {}, "Path"), exportButton);
  const empty = make(
    "p.quiet",
    {},
    "Each sighting that you confirm joins the search, and is listed here in order of time.",
  );
  return make("section", { id: "path" }, title, confirmed.length ? steps(confirmed) : empty);
}

export function rejectedPanel(rejected) {
  const summary = make("summary.quiet", {}, counted(rejected.length, "rejected sighting"));
  return rejected.length > 0 && make("details", { id: "rejected" }, summary, steps(rejected));
}
