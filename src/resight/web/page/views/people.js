// Everyone in the store, a page at a time. Several can be selected and merged.

import { go, refresh } from "../core/address.js";
import { getJson } from "../core/api.js";
import { decide, same, undoButton } from "../core/decisions.js";
import { button, counted, dialogButtons, make, showDialog } from "../core/dom.js";
import { actionButton } from "../core/keys.js";
import { calendarDay, clockRange } from "../core/times.js";
import { badge, card, cropImage, findAction, grid } from "../parts/cards.js";
import { chosenFilters } from "../parts/filters.js";
import { heading, pageNumber, pager } from "../parts/heading.js";
import { selectAction } from "../parts/selection.js";

const PER_PAGE = 48;
const SHOWN_CROPS = 4;
const SHOWN_CAMERAS = 5;
// The people who are selected, by id. The choice lasts from one page to the next.
const selected = new Set();

function personCard(person, actions) {
  const { items, path, status } = person;
  const cameras = path.map((visit) => visit.camera).filter(Boolean);
  const route = [...cameras.slice(0, SHOWN_CAMERAS), ...(cameras.length > SHOWN_CAMERAS ? ["…"] : [])].join(
    " → ",
  );
  const timed = path.filter((visit) => visit.time);
  const [first, last] = [timed[0]?.time, timed.at(-1)?.end];
  const oneDay = first && calendarDay(first) === calendarDay(last);
  const when =
    first &&
    (oneDay
      ? `${calendarDay(first)}, ${clockRange({ time: first, end: last })}`
      : `${calendarDay(first)} – ${calendarDay(last)}`);
  const shown = Math.min(items.length, SHOWN_CROPS);
  const crops = Array.from({ length: shown }, (_, index) =>
    cropImage(items[Math.floor((index * items.length) / shown)]),
  );
  const face = button(
    [
      make("span.picture", {}, crops, badge(status)),
      make("small.camera", {}, counted(items.length, "sighting")),
      make("small", {}, route),
      make("small.quiet", {}, when),
    ],
    () => go({ person: person.person }),
  );
  const element = card(face, status, actions);
  element.classList.toggle("selected", selected.has(person.person));
  return element;
}

// Merging confirms every sighting of those people, so the user sees them all first.
async function merge() {
  const people = await Promise.all(
    [...selected].map((id) => getJson(`/api/people/${encodeURIComponent(id)}`)),
  );
  const items = [...new Set(people.flatMap((person) => person.items))];
  const rows = people.map((person) =>
    make(
      "div.crops",
      {},
      person.items.map((item) => cropImage(item)),
    ),
  );
  const form = make("form.fields", {}, rows, dialogButtons("Merge"));
  if (
    !(await showDialog("Are these all one person?", `Merging confirms all ${items.length} sightings.`, form))
  )
    return;
  selected.clear();
  await decide([same(items)], `Merged ${people.length} people into one.`);
}

export async function peopleView(state, info) {
  const offset = (pageNumber(state) - 1) * PER_PAGE;
  const { people, total, confirmed, suggested } = await getJson("/api/people", {
    ...chosenFilters(state, info),
    offset,
    limit: PER_PAGE,
  });
  const mergeTools = make("div.group");
  const showMergeTools = () => {
    const clear = () => {
      selected.clear();
      refresh();
    };
    const mergeButton = actionButton({
      label: `Merge ${selected.size} selected`,
      keys: ["M"],
      run: merge,
      style: "primary",
    });
    mergeButton.disabled = selected.size < 2;
    mergeTools.replaceChildren(...(selected.size ? [button("Select none", clear, "link"), mergeButton] : []));
  };
  showMergeTools();
  const actionsFor = ({ person, confirmed }) => [
    ...(info.read_only ? [] : [selectAction(selected, person, showMergeTools)]),
    findAction(confirmed[0]?.[0] ?? person),
  ];
  const advice = total
    ? `${confirmed.toLocaleString()} confirmed, ${suggested.toLocaleString()} suggested by appearance, and ${(total - confirmed - suggested).toLocaleString()} seen once. Open one to check it.`
    : "Tick more cameras, or widen the period.";
  return {
    content: [
      heading(counted(total, "person", "people"), advice, [
        undoButton(),
        mergeTools,
        pager(state, total, PER_PAGE),
      ]),
      grid(
        "People",
        people.map((person) => personCard(person, actionsFor(person))),
        "wide",
      ),
      pager(state, total, PER_PAGE),
    ],
    filters: ["cameras", "period"],
  };
}
