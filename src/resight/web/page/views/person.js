// One person's sightings, to confirm the suggested ones and split off the wrong ones.

import { go, newSearch } from "../core/address.js";
import { cropAddress, getJson } from "../core/api.js";
import { decide, different, rejectAction, same, undoButton } from "../core/decisions.js";
import { button, counted, make } from "../core/dom.js";
import { actionButton } from "../core/keys.js";
import { grid, sightingCard } from "../parts/cards.js";
import { caseButton } from "../parts/exports.js";
import { heading } from "../parts/heading.js";
import { stepLabel } from "../parts/path.js";
import { selectAction } from "../parts/selection.js";
import { timeline } from "../parts/timeline.js";

export async function personView(state, info) {
  const person = await getJson(`/api/people/${encodeURIComponent(state.person)}`);
  const { items } = person;
  // The largest group that a user joined counts as confirmed. Other groups are only suggested to belong to it.
  const core =
    items.length === 1 ? items : (person.confirmed.toSorted((a, b) => b.length - a.length)[0] ?? []);
  const canDecide = !info.read_only && items.length > 1;

  // A split is stored against this one sighting, which the user can see. Stored against all that stay, it would
  // also part the sighting from others of its own person that are still waiting to be split off.
  const reference = core.length && !core.includes(state.person) ? core[0] : state.person;
  const split = (chosen) => {
    const leaving = chosen.includes(reference) ? items.filter((item) => !chosen.includes(item)) : chosen;
    const message = `Split off ${counted(leaving.length, "sighting")}.`;
    return decide([different(leaving, [reference])], message, { person: reference });
  };
  const confirm = (chosen) =>
    decide([same(chosen)], `Confirmed ${chosen.length} sightings as one person.`, {
      person: chosen.includes(reference) ? reference : chosen[0],
    });

  const selected = new Set();
  const tools = make("div.group");
  const showTools = () => {
    const chosen = [...selected];
    const joined = chosen.length ? [...new Set([...core, ...chosen])] : items;
    const buttons = [
      joined.length > Math.max(core.length, 1) &&
        actionButton({
          label: chosen.length ? "Confirm selected" : "Confirm all",
          keys: ["C"],
          style: "yes",
          run: () => confirm(joined),
        }),
      chosen.length > 0 &&
        chosen.length < items.length &&
        button("Split off selected", () => split(chosen), "no"),
    ];
    tools.replaceChildren(...buttons.filter(Boolean));
  };
  if (canDecide) showTools();

  const entries = person.sightings.map((sighting, index) => ({
    sighting,
    status: core.includes(sighting.item) ? "confirmed" : "suggested",
    label: stepLabel(index),
    actions: canDecide && sighting.item !== reference ? [rejectAction(() => split([sighting.item]))] : [],
  }));
  const cardOf = (entry) =>
    sightingCard({
      ...entry,
      label: canDecide && entry.sighting.item === reference ? `${entry.label} · Reference` : entry.label,
      actions: canDecide ? [selectAction(selected, entry.sighting.item, showTools), ...entry.actions] : [],
    });
  const { confirmed = [], suggested = [] } = Object.groupBy(entries, (entry) => entry.status);
  const advice = suggested.length
    ? `${counted(suggested.length, "is", "are")} only suggested by appearance. Split off any that differ from the reference, then confirm the rest.`
    : "Press “Find more” to search the store for other sightings.";
  const findMore = button("Find more", () => newSearch({ item: [reference] }));
  return {
    content: [
      button("← All people", () => go({ person: "" }), "link"),
      heading(`One person, ${counted(items.length, "sighting")}`, advice, [
        undoButton(),
        tools,
        findMore,
        caseButton(confirmed, suggested),
      ]),
      timeline(entries),
      grid("Sightings", entries.map(cardOf)),
    ],
    lists: [entries],
    sought: [...new Set([reference, ...core])].map((item) => cropAddress(item)),
  };
}
