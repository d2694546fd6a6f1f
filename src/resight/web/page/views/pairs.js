// One question at a time: the two sightings whose answer would help the grouping most.

import { go, openViewer } from "../core/address.js";
import { getJson, itemPath } from "../core/api.js";
import { confirmAction, decide, different, rejectAction, same, undoButton } from "../core/decisions.js";
import { button, fileName, make } from "../core/dom.js";
import { actionButton } from "../core/keys.js";
import { calendarDay, whenSeen } from "../core/times.js";
import { linked } from "../parts/cards.js";
import { heading, pageNumber } from "../parts/heading.js";
import { cropImages } from "../parts/player.js";

const SHOWN_CROPS = 3;
// Regrouping a large store takes seconds, so the server is asked for several pairs at a time.
const PAIRS_AT_ONCE = 10;
// The pairs that the next screen may use without asking. Only an answer leaves any.
let upcoming = [];

const itemsOf = (pair) => [...pair.first_items, ...pair.second_items];

async function nextPairs(state) {
  const left = upcoming.splice(0);
  // The page number counts the questions that were skipped.
  return left.length ? left : getJson("/api/pairs", { offset: pageNumber(state) - 1, limit: PAIRS_AT_ONCE });
}

async function side(sighting, groupSize) {
  const { crops } = await getJson(itemPath(sighting.item));
  const facts = [
    sighting.time && calendarDay(sighting.time),
    whenSeen(sighting),
    groupSize > 1 && `one of ${groupSize} sightings`,
  ];
  const words = make(
    "div",
    {},
    make("h3", {}, sighting.camera ?? fileName(sighting.path)),
    make("p.quiet", {}, facts.filter(Boolean).join(" · ")),
  );
  const watch = sighting.seconds && button("Watch", () => openViewer(sighting.item));
  const pictures = make("div.crops", {}, cropImages(sighting.item, Math.min(crops, SHOWN_CROPS)));
  return linked(make("div.panel", {}, pictures, make("div.heading", {}, words, watch)), sighting.item);
}

export async function pairsView(state, info) {
  if (info.read_only)
    return {
      content: [heading("This server is read-only", "It cannot store answers, so it asks no questions.")],
    };
  const [pair, ...later] = await nextPairs(state);
  if (!pair) {
    const again = pageNumber(state) > 1 && button("Return to the skipped pairs", () => go({}));
    return {
      content: [
        heading("No more pairs to ask about", "The People tab shows the result.", [undoButton(), again]),
      ],
    };
  }
  const { first, second } = pair;
  const answer = (decision, message) => async () => {
    // The answer may settle other pairs about the same sightings.
    const answered = new Set(itemsOf(pair));
    upcoming = later.filter((other) => !itemsOf(other).some((item) => answered.has(item)));
    await decide([decision], message).finally(() => (upcoming = []));
  };
  const answers = [
    confirmAction(answer(same([first.item, second.item]), "Stored as the same person.")),
    {
      ...rejectAction(answer(different([first.item], [second.item]), "Stored as two people.")),
      label: "Different people",
    },
    { label: "Cannot tell", keys: ["ArrowRight"], run: () => go({ page: pageNumber(state) + 1 }) },
  ];
  const sides = await Promise.all([
    side(first, pair.first_items.length),
    side(second, pair.second_items.length),
  ]);
  return {
    content: [
      heading(
        "Is this the same person?",
        "The pairs whose answer helps most come first. Each answer is stored at once.",
        [undoButton()],
      ),
      make("div.pair", {}, sides),
      make("div.group.answers", {}, answers.map(actionButton)),
    ],
    lists: [[first, second].map((sighting) => ({ sighting, actions: [] }))],
  };
}
