// Saving what the page shows: its rows as a table, or a person's sightings as a case.

import { post } from "../core/api.js";
import { button, counted, dialogButtons, download, make, showDialog } from "../core/dom.js";
import { showNote } from "../core/notices.js";
import { zone } from "../core/times.js";

// The rows are sent as they are on the page, so sightings that were added since cannot change the table.
export function csvButton(entries) {
  const rows = entries.map(({ sighting: { item, rank, distance, match }, status }) => ({
    item,
    rank,
    distance,
    match,
    confirmed: status === "confirmed",
  }));
  return button("Save as CSV", async () =>
    download(await (await post("/api/results.csv", { rows, zone })).blob(), "resight-results.csv"),
  );
}

// `confirmed` and `unconfirmed` are entries. The unconfirmed ones go into the case only if the user asks.
export function caseButton(confirmed, unconfirmed, pictures = []) {
  const ids = (entries) => entries.map((entry) => entry.sighting.item);
  const exportCase = async () => {
    const title = make("input", { maxLength: 200, placeholder: "Sightings of one person" });
    const notes = make("textarea", { rows: 4, maxLength: 10_000 });
    const include = make("input", { type: "checkbox" });
    const form = make(
      "form.fields",
      {},
      make("label", {}, "Title", title),
      make("label", {}, "Notes", notes),
      unconfirmed.length > 0 &&
        make(
          "label.choice",
          {},
          include,
          `Add ${counted(unconfirmed.length, "unconfirmed sighting")}, marked as such`,
        ),
      dialogButtons("Export"),
    );
    const advice = `One zip file with the clips and crops of ${counted(confirmed.length, "confirmed sighting")}, a table, and a summary that opens offline.`;
    if (!(await showDialog("Export a case", advice, form))) return;
    showNote("Making the clips for the case…", { lasting: true });
    const contents = {
      items: ids(confirmed),
      unconfirmed: include.checked ? ids(unconfirmed) : [],
      pictures,
    };
    const response = await post("/api/case.zip", {
      ...contents,
      title: title.value,
      notes: notes.value,
      zone,
    });
    const zip = await response.blob().catch(() => {
      throw new Error("The case was cut short, and has not been saved. Export it again.");
    });
    const name = `${title.value.trim() || "resight-case"}.zip`;
    download(zip, name);
    showNote(`Saved ${name}. Unpack it, and open index.html.`);
  };
  const element = button("Export case", exportCase, "primary");
  return Object.assign(element, {
    disabled: !confirmed.length,
    title: confirmed.length ? "" : "Confirm a sighting first.",
  });
}
