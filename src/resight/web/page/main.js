// Shows the view that the address names.
//
// A view is an async function of the state and the store's info. It returns a screen: `side` and `content`
// are elements, `lists` are the entries that the viewer can open, `sought` are the addresses of the pictures
// to compare them with, and `filters` names the filters that apply.

import { addressOf, currentState, onStateChange } from "./core/address.js";
import { getJson } from "./core/api.js";
import { byId, counted, make } from "./core/dom.js";
import { clearError, showError } from "./core/notices.js";
import { zone } from "./core/times.js";
import { focusCard, focusedCardIndex } from "./parts/cards.js";
import { showFilters } from "./parts/filters.js";
import { heading } from "./parts/heading.js";
import { queryPanel } from "./parts/query.js";
import { showViewer } from "./parts/viewer.js";
import { browseView } from "./views/browse.js";
import { pairsView } from "./views/pairs.js";
import { peopleView } from "./views/people.js";
import { personView } from "./views/person.js";
import { searchView } from "./views/search.js";

const TABS = { "": "Search", people: "People", pairs: "Pairs" };
let screen = {};
let latestLoad = 0;
let lastSearch = {};

function viewFor(state, info) {
  if (!info.items) {
    return () => ({
      content: [heading("This store is empty", "Fill it with “resight gallery add”, then reload this page.")],
    });
  }
  if (state.view === "people") return state.person ? personView : peopleView;
  if (state.view === "pairs") return pairsView;
  return state.item.length || state.picture.length ? searchView : browseView;
}

function showHeader(state, info) {
  if (!state.view) lastSearch = { ...state, open: "" };
  const tabs = Object.entries(TABS).map(([view, name]) =>
    make(
      "a",
      { href: addressOf(view ? { view } : lastSearch), ariaCurrent: view === state.view ? "page" : null },
      name,
    ),
  );
  byId("tabs").replaceChildren(...tabs);
  const cameras = Object.keys(info.cameras).filter(Boolean).length;
  const facts = [info.name, counted(info.items, "sighting"), cameras && counted(cameras, "camera")];
  facts.push(info.first && `${zone} time`, info.read_only && "read-only");
  byId("store").textContent = facts.filter(Boolean).join(" · ");
  document.title = `${info.name} · Resight`;
}

function failedScreen(state, error) {
  const failure = heading("This cannot be shown", error.message);
  failure.firstChild.role = "alert";
  return { side: state.view ? [] : queryPanel(state), content: [failure], filters: ["cameras", "period"] };
}

// `inPlace` keeps the scroll position and the focused card, as after a decision.
async function load(inPlace) {
  const thisLoad = ++latestLoad;
  const state = currentState();
  document.body.ariaBusy = "true";
  let info, loaded;
  try {
    info = await getJson("/api/info");
    loaded = await viewFor(state, info)(state, info);
  } catch (error) {
    loaded = failedScreen(state, error);
  }
  if (thisLoad !== latestLoad) return;
  screen = loaded;
  const focused = inPlace ? focusedCardIndex() : 0;
  const scrolled = inPlace ? [byId("side").scrollTop, byId("content").scrollTop] : [0, 0];
  if (info) {
    showHeader(currentState(), info);
    showFilters(state, info, screen.filters ?? []);
  }
  byId("side").replaceChildren(...(screen.side ?? []).filter(Boolean));
  byId("content").replaceChildren(...screen.content.filter(Boolean));
  [byId("side").scrollTop, byId("content").scrollTop] = scrolled;
  document.body.ariaBusy = "false";
  if (!byId("filters").contains(document.activeElement)) focusCard(focused);
  showViewer(screen);
}

onStateChange((change) => {
  if (change === "viewer") return showViewer(screen);
  if (change === "navigation") clearError();
  return load(change === "refresh");
});

// The first click of a double click often replaces what is under the pointer, so the second must do nothing.
document.addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button, a")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  true,
);
window.addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  showError(event.reason.message);
});
load(false);
