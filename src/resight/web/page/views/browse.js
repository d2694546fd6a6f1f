// The store's sightings, a page at a time, while there is nobody to search for.

import { get } from "../core/api.js";
import { counted } from "../core/dom.js";
import { keyHelp } from "../core/keys.js";
import { findAction, grid, sightingCard } from "../parts/cards.js";
import { chosenFilters, isFiltered } from "../parts/filters.js";
import { heading, pageNumber, pager } from "../parts/heading.js";
import { queryPanel } from "../parts/query.js";

const PER_PAGE = 48;

export async function browseView(state, info) {
  const offset = (pageNumber(state) - 1) * PER_PAGE;
  const response = await get("/api/items", { ...chosenFilters(state, info), offset, limit: PER_PAGE });
  const total = Number(response.headers.get("X-Total-Count"));
  const entries = (await response.json()).map((sighting) => ({
    sighting,
    actions: [findAction(sighting.item)],
  }));
  const title = `${counted(total, "sighting")} ${isFiltered(state) ? "within the filters" : "in the store"}`;
  const advice = total
    ? "Open one to watch it, or press Find to search for that person."
    : "Tick more cameras, or widen the period.";
  return {
    side: [
      ...queryPanel(state),
      keyHelp({ "← → ↑ ↓": "move", Enter: "watch", F: "find this person", O: "choose a picture" }),
    ],
    content: [
      heading(title, advice, [pager(state, total, PER_PAGE)]),
      grid("Sightings", entries.map(sightingCard)),
      pager(state, total, PER_PAGE),
    ],
    lists: [entries],
    filters: ["cameras", "period"],
  };
}
