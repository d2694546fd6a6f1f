// One sighting in a dialog: its clip, its crops beside the person who is sought, and its card's actions.

import { amend, closeViewer, currentState, openViewer } from "../core/address.js";
import { getJson, itemPath } from "../core/api.js";
import { undoButton } from "../core/decisions.js";
import { button, byId, fileName, make } from "../core/dom.js";
import { actionButton } from "../core/keys.js";
import { hideNotice } from "../core/notices.js";
import { calendarDay, clockRange, offsetRange } from "../core/times.js";
import { badge } from "./cards.js";
import { cropImages, play } from "./player.js";

const COMPARED_PICTURES = 4;
const dialog = byId("viewer");
let shown = null;
// Where the user last acted. The next screen opens the sighting that follows it.
let actedAt = null;

function describe(sighting) {
  const clock = sighting.time && `${calendarDay(sighting.time)}, ${clockRange(sighting)}`;
  const offset = sighting.seconds ? `${offsetRange(sighting)} into ` : "";
  const file = sighting.live ? "Live stream" : offset + fileName(sighting.path);
  return [sighting.rank && `Result ${sighting.rank}`, clock, file].filter(Boolean).join(" · ");
}

function footer(list, index, listNumber) {
  const { sighting, actions } = list[index];
  const step = (label, key, target) =>
    Object.assign(actionButton({ label, keys: [key], run: () => openViewer(target.sighting.item) }), {
      disabled: !target,
    });
  const moveOnAfter = (action) => async () => {
    actedAt = action.decides ? { listNumber, index, item: sighting.item } : null;
    await action.run();
    actedAt = null;
  };
  return make(
    "footer",
    {},
    make(
      "div.group",
      {},
      actions.map((action) => actionButton({ ...action, run: moveOnAfter(action) })),
      undoButton(),
    ),
    make(
      "div.group",
      {},
      step("Previous", "ArrowLeft", list[index - 1]),
      step("Next", "ArrowRight", list[index + 1]),
    ),
  );
}

async function fill(list, index, listNumber, sought) {
  const { sighting, status } = list[index];
  shown?.work.abort();
  shown = { item: sighting.item, entry: list[index], work: new AbortController() };
  const { signal } = shown.work;
  const stage = make("div.stage");
  const crops = make("div.crops");
  const title = make(
    "h2",
    { id: "viewer-title", tabIndex: -1 },
    sighting.camera ?? fileName(sighting.path),
    badge(status),
  );
  const compared = sought.slice(0, COMPARED_PICTURES).map((src) => make("img", { src, alt: "" }));
  const comparison = [make("h3", {}, "This sighting"), crops];
  if (compared.length) comparison.unshift(make("h3", {}, "Who to find"), make("div.crops", {}, compared));
  // A notice that is inside the dialog has to stay there.
  const notice = dialog.querySelector("#notice");
  for (const child of [...dialog.children]) if (child !== notice) child.remove();
  dialog.prepend(
    make(
      "div.heading",
      {},
      make("div", {}, title, make("p.quiet", { title: sighting.path }, describe(sighting))),
      button("Close", closeViewer),
    ),
    make("div.scene", {}, stage, make("div.comparison", {}, comparison)),
    footer(list, index, listNumber),
  );
  if (!dialog.open) dialog.showModal();
  title.focus();
  const details = await getJson(itemPath(sighting.item));
  crops.append(...cropImages(sighting.item, details.crops));
  await play(stage, sighting, details.crops, signal);
}

function close() {
  if (!shown) return;
  const { item, work } = shown;
  shown = null;
  work.abort();
  if (dialog.querySelector("#notice")) hideNotice();
  dialog.close();
  dialog.replaceChildren();
  const content = byId("content");
  (
    content.querySelector(`.face[data-item="${CSS.escape(item)}"]`) ?? content.querySelector(".face")
  )?.focus();
}

// Opens, changes or closes the viewer, to agree with the address.
export function showViewer({ lists = [], sought = [] }) {
  if (actedAt && currentState().open) {
    const list = lists[actedAt.listNumber] ?? [];
    const next = list[actedAt.index + Number(list[actedAt.index]?.sighting.item === actedAt.item)];
    actedAt = null;
    if (!next) return closeViewer();
    amend({ open: next.sighting.item });
  }
  const { open } = currentState();
  for (const [listNumber, list] of lists.entries()) {
    const index = list.findIndex((entry) => entry.sighting.item === open);
    if (index < 0) continue;
    if (shown?.entry !== list[index]) fill(list, index, listNumber, sought);
    return;
  }
  if (open) amend({ open: "" });
  close();
}

dialog.onclose = () => shown && !dialog.open && closeViewer();
