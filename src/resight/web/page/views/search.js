// A search for one person: the verdict, the timeline, the ranked results and the confirmed path.

import { addressOf, amend, currentState } from "../core/address.js";
import { cropAddress, pictureAddress, postJson } from "../core/api.js";
import { confirmAction, decide, different, rejectAction, same, undoButton } from "../core/decisions.js";
import { counted, make } from "../core/dom.js";
import { keyHelp } from "../core/keys.js";
import { showNote } from "../core/notices.js";
import { findAction, grid, sightingCard } from "../parts/cards.js";
import { caseButton, csvButton } from "../parts/exports.js";
import { chosenFilters, DEFAULT_TOP } from "../parts/filters.js";
import { heading } from "../parts/heading.js";
import { pathPanel, rejectedPanel, stepLabel } from "../parts/path.js";
import { parsePicture, queryPanel } from "../parts/query.js";
import { timeline } from "../parts/timeline.js";
import { browseView } from "./browse.js";

const ITEMS_IN_ADDRESS = 8;
const without = (list, unwanted) => list.filter((each) => !unwanted.includes(each));

// The title, the advice and the title's style.
function verdict({ search, within_filters }) {
  const { results, searched, outcome, matches } = search;
  const confirmed = search.confirmed.length;
  const among = counted(searched, "sighting");
  const marked = outcome ? matches - confirmed : 0;
  const unseen = marked - results.filter((result) => result.match).length;
  if (confirmed) {
    const more = marked
      ? `${counted(marked, "more match", "more matches")} to check.`
      : results.length
        ? "These are the nearest of the rest."
        : "";
    return [`Found: ${counted(within_filters.length, "sighting")} confirmed`, more, "found"];
  }
  if (!results.length)
    return [
      "Nothing to search",
      "No other sighting passes the filters. Tick more cameras, or widen the period.",
    ];
  if (outcome === "match") {
    return [
      `${counted(marked, "match", "matches")} among ${among}`,
      `Check each by eye.${unseen ? ` Show more results to see ${unseen} of them.` : ""}`,
      "found",
    ];
  }
  if (outcome === "absent")
    return [`Probably not among ${among}`, "Nobody here is close to this person. These are the nearest."];
  if (outcome === "uncertain")
    return [
      `Uncertain among ${among}`,
      "Nobody is a clear match, but the person may be here. Look through the nearest.",
      "doubt",
    ];
  return [
    `The ${results.length} nearest of ${among}`,
    "Ranked by likeness only: the person may not be here.",
  ];
}

// A decision joins or parts two stored sightings. Until one is confirmed, and on a read-only server, the
// address holds the user's answers instead.
function decisionsFor(state, info, confirmedIds) {
  const stores = !info.read_only;
  const confirm = (item) => {
    const not = without(state.not, [item]);
    const decisions = [
      confirmedIds.length && same([confirmedIds[0], item]),
      not.length && different(not, [confirmedIds[0] ?? item]),
    ];
    const changes = { item: [...without(state.item, [item]), item], not: stores ? [] : not };
    return decide(stores ? decisions.filter(Boolean) : [], "Confirmed as the same person.", changes);
  };
  const reject = (item) => {
    const others = without(confirmedIds, [item]);
    const stored = stores && others.length > 0;
    const kept = without(state.item, [item]);
    const changes = {
      item: kept.length ? kept : others.slice(0, 1),
      not: stored ? state.not : [...state.not, item],
    };
    return decide(stored ? [different([item], others.slice(0, 1))] : [], "Rejected.", changes);
  };
  return {
    confirm: (item) => confirmAction(() => confirm(item)),
    reject: (item) => rejectAction(() => reject(item)),
  };
}

// Brings the address into line with the server, and says if something has gone. The address names several of
// the person's sightings, so that the search can go on when one of them is removed from the store.
function updateAddress(state, info, { query_items, missing_items, missing_pictures }) {
  const changes = {
    picture: state.picture.filter((text) => !missing_pictures.includes(parsePicture(text).picture)),
    item: info.read_only ? without(state.item, missing_items) : query_items.slice(0, ITEMS_IN_ADDRESS),
    not: without(state.not, missing_items),
  };
  // The user may have moved on while the server was searching.
  if (addressOf(currentState()) === addressOf(state)) amend(changes);
  if (missing_pictures.length)
    showNote("The server no longer holds a picture of this search. Add it again.", { lasting: true });
  else if (missing_items.length) showNote("A sighting in this search was removed from the store.");
  return { ...state, ...changes };
}

export async function searchView(asked, info) {
  const options = {
    ...chosenFilters(asked, info),
    top: Number(asked.top) || DEFAULT_TOP,
    rerank: asked.rerank || null,
  };
  const review = await postJson("/api/review", {
    pictures: asked.picture.map(parsePicture),
    items: asked.item,
    rejected: asked.not,
    ...options,
  });
  const state = updateAddress(asked, info, review);
  if (!review.search) return browseView(state, info);

  const pictures = state.picture.map(parsePicture);
  const { confirm, reject } = decisionsFor(state, info, review.query_items);
  const results = review.search.results.map((sighting) => ({
    sighting,
    status: sighting.match ? "match" : "",
    label: String(sighting.rank),
    actions: [confirm(sighting.item), reject(sighting.item), findAction(sighting.item)],
  }));
  const canReject = pictures.length > 0 || review.confirmed.length > 1;
  const confirmed = review.confirmed.map((sighting, index) => ({
    sighting,
    status: "confirmed",
    label: stepLabel(index),
    actions: canReject ? [reject(sighting.item)] : [],
  }));
  const rejected = review.rejected.map((sighting) => ({
    sighting,
    status: "rejected",
    actions: [confirm(sighting.item)],
  }));

  const [title, advice, style] = verdict(review);
  const unsaved =
    info.read_only &&
    make("p.quiet", {}, "The server is read-only, so your answers are kept only in this page's address.");
  return {
    side: [
      ...queryPanel(state, review.query_items[0]),
      pathPanel(
        confirmed,
        caseButton(
          confirmed,
          results.filter((entry) => entry.status === "match"),
          pictures,
        ),
      ),
      rejectedPanel(rejected),
      unsaved,
      keyHelp({ "← →": "move", Enter: "watch", Y: "same person", N: "not", U: "undo", F: "find" }),
    ],
    content: [
      heading(title, advice, [undoButton(), csvButton([...confirmed, ...results])], style),
      timeline([
        ...confirmed.filter((entry) => review.within_filters.includes(entry.sighting.item)),
        ...results,
      ]),
      grid("Results", results.map(sightingCard)),
    ],
    lists: [results, confirmed, rejected],
    sought: [...pictures.map(pictureAddress), ...review.query_items.map((item) => cropAddress(item))],
    filters: ["cameras", "period", "ranking"],
  };
}
