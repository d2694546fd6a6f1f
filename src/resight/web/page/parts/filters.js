// The bar of filters above a view.

import { go } from "../core/address.js";
import { byId, byName, counted, make } from "../core/dom.js";
import { period } from "../core/times.js";
import { focusCard } from "./cards.js";

export const DEFAULT_TOP = 24;
const form = byId("filters");
const cameraBoxes = () => [...byId("cameras").querySelectorAll("input")];

// The filters as the API takes them. One that could match nothing must not read as "the person was not there".
export function chosenFilters(state, info) {
  const unknown = state.camera.find((name) => !Object.hasOwn(info.cameras, name));
  if (unknown)
    throw new Error(`The store no longer has a camera “${unknown}”. Untick it, or press “Reset filters”.`);
  if ((state.from || state.to) && !info.first)
    throw new Error("No sighting has a time, so a period cannot apply. Press “Reset filters”.");
  return { camera: state.camera, ...period(state) };
}

export const isFiltered = (state) => Boolean(state.camera.length || state.from || state.to);

function showCameras(state, info) {
  const names = [...new Set([...Object.keys(info.cameras), ...state.camera])].filter(Boolean).sort(byName);
  // The boxes are kept where they can be, so that the one under the keyboard keeps its focus.
  if (JSON.stringify(names) !== JSON.stringify(cameraBoxes().map((box) => box.value))) {
    const row = (name) =>
      make("label", {}, make("input", { type: "checkbox", value: name }), name, make("span.quiet"));
    byId("cameras").lastElementChild.replaceChildren(...names.map(row));
  }
  for (const box of cameraBoxes()) {
    box.checked = state.camera.includes(box.value);
    box.parentNode.lastChild.textContent = (info.cameras[box.value] ?? 0).toLocaleString();
  }
  byId("cameras").firstElementChild.textContent = state.camera.length
    ? counted(state.camera.length, "camera")
    : "All cameras";
  byId("cameras").classList.toggle("active", state.camera.length > 0);
  return names.length > 0;
}

// `offered` names the groups of filters that the view obeys: "cameras", "period" and "ranking".
export function showFilters(state, info, offered) {
  const useful = {
    cameras: showCameras(state, info),
    period: info.first || state.from || state.to,
    ranking: true,
  };
  for (const [id, isUseful] of Object.entries(useful)) byId(id).hidden = !(isUseful && offered.includes(id));
  form.hidden = Object.keys(useful).every((id) => byId(id).hidden);
  for (const limit of ["from", "to"]) {
    const [date, time = ""] = state[limit].split(/T(.*)/);
    for (const [input, value] of [
      [byId(`${limit}-date`), date],
      [byId(`${limit}-time`), time],
    ]) {
      if (input.defaultValue !== value) input.value = input.defaultValue = value;
    }
  }
  byId("top").value = state.top || DEFAULT_TOP;
  byId("rerank").checked = Boolean(state.rerank);
  byId("reset").hidden = !(isFiltered(state) || state.top || state.rerank);
}

form.onchange = ({ target }) => {
  // A year that is half typed is already a date, in the first century.
  if (!target.validity.valid) return;
  if (target.matches("#period input")) target.defaultValue = target.value;
  const limit = (name) => {
    const time = byId(`${name}-time`).value.trim();
    return byId(`${name}-date`).value + (time && `T${time}`);
  };
  go({
    camera: cameraBoxes()
      .filter((box) => box.checked)
      .map((box) => box.value),
    from: limit("from"),
    to: limit("to"),
    top: Number(byId("top").value) === DEFAULT_TOP ? "" : byId("top").value,
    rerank: byId("rerank").checked ? "k-reciprocal" : "",
  });
};
form.onsubmit = (event) => event.preventDefault();
byId("reset").onclick = () => {
  byId("reset").blur();
  go({ camera: [], from: "", to: "", top: "", rerank: "" });
};

function closeMenus(except) {
  for (const menu of form.querySelectorAll("details")) menu.open &&= menu.contains(except);
}
document.addEventListener("pointerdown", (event) => closeMenus(event.target));
document.addEventListener("focusin", (event) => closeMenus(event.target));
form.addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  closeMenus(null);
  focusCard(0);
});
