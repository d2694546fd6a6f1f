// A grid of cards, which the arrow keys move through.
//
// An entry describes one sighting on a screen: {sighting, status, label, actions}. The status is a key of
// BADGES, and the label is its rank or its step on the person's path. Cards, the timeline and the viewer all
// show entries.

import { newSearch, openViewer } from "../core/address.js";
import { cropAddress } from "../core/api.js";
import { button, byId, fileName, make } from "../core/dom.js";
import { withKeys } from "../core/keys.js";
import { calendarDay, clockRange, offsetRange } from "../core/times.js";

const BADGES = { match: "Match", confirmed: "✓ Confirmed", suggested: "Suggested", rejected: "✕ Rejected" };

export const badge = (status) => BADGES[status] && make(`b.badge.${status}`, {}, BADGES[status]);
export const cropImage = (item, number) =>
  make("img", { src: cropAddress(item, number), alt: "", loading: "lazy", draggable: false });
export const findAction = (item) => ({
  label: "Find this person",
  sign: "Find",
  keys: ["F"],
  run: () => newSearch({ item: [item] }),
});

// Everything on the screen that shows this item lights up together.
export function linked(element, item) {
  const light = (on) => () => {
    for (const each of document.querySelectorAll(`[data-item="${CSS.escape(item)}"]`))
      each.classList.toggle("lit", on);
  };
  element.dataset.item = item;
  return Object.assign(element, {
    onpointerenter: light(true),
    onfocus: light(true),
    onpointerleave: light(false),
    onblur: light(false),
  });
}

export function smallButton({ label, sign, keys, run, style }) {
  const properties = { tabIndex: -1, ariaLabel: label, title: `${label} (${keys[0]})` };
  return withKeys(Object.assign(button(sign, run, style), properties), keys);
}

export function card(face, status, actions) {
  face.classList.add("face");
  return make(
    `li.card.${status}`,
    {},
    face,
    actions.length > 0 && make("div.tools", {}, actions.map(smallButton)),
  );
}

export function sightingCard({ sighting, status = "", label, actions }) {
  const { item, rank, distance, camera, time, path } = sighting;
  const line = (text, style = "") => text && make(`small.${style}`, {}, text);
  const face = button(
    [
      make(
        "span.picture",
        {},
        cropImage(item),
        badge(status),
        label && make("b.rank", {}, label),
        rank && line(distance.toFixed(3), "distance"),
      ),
      line(camera, "camera"),
      line(clockRange(sighting)),
      line(time ? calendarDay(time) : offsetRange(sighting), "quiet"),
      line(!(time && camera) && fileName(path), "quiet"),
    ],
    () => openViewer(item),
  );
  face.title = path;
  return card(linked(face, item), status, actions);
}

export function grid(label, cards, style = "") {
  const list = make(`ol.grid.${style}`, { ariaLabel: label }, cards);
  const faces = [...list.querySelectorAll(".face")];
  const makeTabStop = (chosen) => faces.forEach((face) => (face.tabIndex = face === chosen ? 0 : -1));
  makeTabStop(faces[0]);
  list.addEventListener("focusin", ({ target }) =>
    makeTabStop(target.closest(".card").querySelector(".face")),
  );
  list.onkeydown = (event) => {
    const index = cards.indexOf(event.target.closest(".card"));
    const across = getComputedStyle(list).gridTemplateColumns.split(" ").length;
    const targets = {
      ArrowLeft: index - 1,
      ArrowRight: index + 1,
      ArrowUp: index - across,
      ArrowDown: index + across,
      Home: 0,
      End: faces.length - 1,
    };
    if (!(event.key in targets) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    faces[targets[event.key]]?.focus();
  };
  return list;
}

const shownCards = () => [...byId("content").querySelectorAll(".card")];

export const focusedCardIndex = () =>
  Math.max(0, shownCards().indexOf(document.activeElement.closest(".card")));

export function focusCard(index) {
  const cards = shownCards();
  (cards[index] ?? cards.at(-1))?.querySelector(".face").focus({ preventScroll: true });
}
