// The grid of people, and the words above it.

const markOf = (result) => ({ true: "match", false: "other" })[result.match] ?? "";

function periodOf({ time, end, seconds }) {
  if (time) return clockTime(time) + (end === time ? "" : `–${clockTime(end)}`);
  return seconds ? `${videoTime(seconds.first)}–${videoTime(seconds.last)} in video` : "";
}

// A card and its mark on the timeline light up together.
function linked(element, item) {
  const light = (on) => () => {
    for (const each of document.querySelectorAll(`[data-item="${item}"]`)) each.classList.toggle("lit", on);
  };
  element.dataset.item = item;
  return Object.assign(element, { onpointerenter: light(true), onfocus: light(true), onpointerleave: light(false), onblur: light(false) });
}

function personCard(result, first, searchFrom, join) {
  const line = (text, className = "") => text && make("small", { className }, text);
  const score =
    result.rank &&
    make("span", { className: "row" }, make("b", {}, String(result.rank)), line(result.distance.toFixed(3), "quiet"));
  const card = make(
    "button",
    { className: `card ${markOf(result)}`, title: result.path, tabIndex: first ? 0 : -1, onclick: () => searchFrom(result.item) },
    make("img", { src: cropAddress(result.item), alt: "", loading: "lazy", draggable: false }),
    result.match && make("b", { className: "badge" }, "✓ Match"),
    score,
    line(result.camera && `Camera ${result.camera}`),
    line(periodOf(result)),
    line(result.time && calendarDay(result.time), "quiet"),
    line(fileName(result.path), "quiet"),
  );
  const label = "Add to the search, as the same person";
  const plus = make("button", { className: "join", title: label, ariaLabel: label, tabIndex: -1, onclick: () => join(result.item) }, "+");
  return make("li", {}, linked(card, result.item), plus);
}

function showPeople(results, searchFrom, join) {
  const hadFocus = byId("results").contains(document.activeElement);
  byId("results").replaceChildren(...results.map((result, place) => personCard(result, !place, searchFrom, join)));
  byId("main").scrollTop = 0;
  if (hadFocus) byId("results").querySelector(".card")?.focus({ preventScroll: true });
}

function say(heading, advice, found = false) {
  Object.assign(byId("heading"), { textContent: heading, className: found ? "found" : "" });
  byId("advice").textContent = advice;
}

function sayVerdict({ results, searched, found, matches }) {
  const among = counted(searched, "item"), hidden = matches - results.filter((result) => result.match).length;
  if (!results.length) say("Nothing to search", "No other item passes the filters. Tick more cameras, or widen the period.");
  else if (found) say(`${counted(matches, "match", "matches")} among ${among}`, `Check each by eye. ${hidden ? `Show more results to see ${hidden} of them.` : "Click a result to search from it."}`, true);
  else if (found === false) say(`No match among ${among}`, "These are the nearest, and none is close enough. Try another picture of the person.");
  else say(`The ${results.length} nearest of ${among}`, "Ranked only: the person may not be here. Run `resight calibrate` to have matches marked.");
}

byId("results").onkeydown = (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const cards = [...byId("results").querySelectorAll(".card")], place = cards.indexOf(event.target);
  const across = getComputedStyle(byId("results")).gridTemplateColumns.split(" ").length;
  const moves = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across, Home: -place, End: cards.length - 1 - place };
  if (event.key === "+") cards[place]?.nextSibling.click();
  if (!(event.key in moves)) return;
  event.preventDefault();
  cards[place + moves[event.key]]?.focus();
};
