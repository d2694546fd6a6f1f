// Sightings along time: a lane for each camera, or for each video where no clock time is known.
// A line joins the confirmed sightings, which are the person's path.

import { openViewer } from "../core/address.js";
import { byId, byName, counted, fileName, make } from "../core/dom.js";
import { calendarDay, clockTime, fileOffset, whenSeen } from "../core/times.js";
import { linked } from "./cards.js";

const DAY = 86400;
const TICK_SECONDS = [
  1,
  2,
  5,
  10,
  15,
  30,
  60,
  120,
  300,
  600,
  900,
  1800,
  3600,
  7200,
  10800,
  21600,
  43200,
  DAY,
];
// In pixels: the room for a tick's label, for a mark, and for a mark that stands for several sightings.
const TICK_WIDTH = 110;
const MARK_WIDTH = 26;
const GROUP_WIDTH = 50;

function spansOf(entries, onClock) {
  const shown = entries.filter(({ sighting }) => (onClock ? sighting.time : sighting.seconds));
  return shown.map((entry, order) => {
    const { camera, path, time, end, seconds } = entry.sighting;
    const byCamera = onClock && (camera || !seconds);
    return {
      ...entry,
      order,
      lane: byCamera ? camera || "Unknown camera" : path,
      laneName: byCamera ? camera || "Unknown camera" : fileName(path),
      from: onClock ? Date.parse(time) / 1000 : seconds.first,
      to: onClock ? Date.parse(end) / 1000 : seconds.last,
    };
  });
}

function ticks(first, last, onClock, scale, width) {
  const most = Math.max(1, Math.floor(width / TICK_WIDTH));
  const step =
    TICK_SECONDS.find((seconds) => (last - first) / seconds <= most) ??
    DAY * Math.ceil((last - first) / DAY / most);
  const shift = onClock ? new Date(1000 * first).getTimezoneOffset() * 60 : 0;
  const labels = [];
  for (let tick = Math.ceil((first - shift) / step) * step + shift; tick <= last; tick += step) {
    const format = (tick - shift) % DAY === 0 ? calendarDay : clockTime;
    labels.push(
      make("span", { style: `left: ${scale(tick)}px` }, onClock ? format(1000 * tick) : fileOffset(tick)),
    );
  }
  return labels;
}

// Marks that would cover one another become one group: {left, right, spans}, with the best span first.
function grouped(spans, scale) {
  const groups = [];
  for (const span of spans.toSorted((a, b) => a.from - b.from)) {
    const left = scale(span.from);
    const previous = groups.at(-1);
    if (previous && left < previous.right + 2) {
      previous.spans.push(span);
      previous.right = previous.left + GROUP_WIDTH;
    } else {
      groups.push({ left, right: left + MARK_WIDTH, spans: [span] });
    }
  }
  for (const group of groups) group.spans.sort((a, b) => a.order - b.order);
  return groups;
}

function mark({ left, right, spans }) {
  const [best] = spans;
  let clicks = 0;
  // Each click on a group moves on to its next sighting.
  const onclick = () => {
    const { item } = spans[clicks++ % spans.length].sighting;
    const face = byId("content").querySelector(`.face[data-item="${CSS.escape(item)}"]`);
    if (face && spans.length > 1) face.focus();
    else openViewer(item);
  };
  const title = spans.map(({ label, sighting }) => `${label}: ${whenSeen(sighting)}`).join("\n");
  // The cards offer the same to the keyboard, so the marks stay out of its way.
  const properties = { onclick, title, tabIndex: -1, style: `left: ${left}px; width: ${right - left}px` };
  const element = make(
    `button.mark.${best.status ?? ""}`,
    properties,
    best.label,
    spans.length > 1 && make("small", {}, ` +${spans.length - 1}`),
  );
  for (const span of spans) span.mark = element;
  return linked(element, best.sighting.item);
}

// The confirmed marks get a row of their own wherever the others would touch them.
function laneRows(spans, scale) {
  const confirmed = grouped(
    spans.filter((span) => span.status === "confirmed"),
    scale,
  );
  const others = grouped(
    spans.filter((span) => span.status !== "confirmed"),
    scale,
  );
  const touch = confirmed.some((a) => others.some((b) => a.left < b.right + 2 && b.left < a.right + 2));
  const duration = ({ from, to }) =>
    make("i", { style: `left: ${scale(from)}px; width: ${scale(to) - scale(from)}px` });
  const row = (groups) =>
    make(
      "div.marks",
      {},
      groups.flatMap((group) => group.spans.map(duration)),
      groups.map(mark),
    );
  return touch ? [row(confirmed), row(others)] : [row([...confirmed, ...others])];
}

function pathLine(spans, lanes) {
  const origin = lanes.getBoundingClientRect();
  const steps = spans.filter((span) => span.status === "confirmed").sort((a, b) => a.from - b.from);
  const points = steps.map((span) => {
    const { x, y, width, height } = span.mark.getBoundingClientRect();
    return [x + width / 2 - origin.x, y + height / 2 - origin.y];
  });
  const [svg, line] = ["svg", "polyline"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  line.setAttribute("points", points.join(" "));
  svg.append(line);
  return svg;
}

export function timeline(entries) {
  const onClock = entries.some(({ sighting }) => sighting.time);
  const spans = spansOf(entries, onClock);
  if (!spans.length) return null;
  const first = Math.min(...spans.map((span) => span.from));
  const last = Math.max(first + 1, ...spans.map((span) => span.to));
  const byLane = [...Map.groupBy(spans, (span) => span.lane).values()].sort((a, b) =>
    byName(a[0].laneName, b[0].laneName),
  );
  const tracks = byLane.map(() => make("div.track"));
  const axis = make("div.axis");
  const lanes = make(
    "div.lanes",
    {},
    byLane.flatMap(([{ lane, laneName }], index) => [
      make("span.lane", { title: lane }, laneName),
      tracks[index],
    ]),
    make("span.caption", {}, onClock ? calendarDay(1000 * first) : "Into the video"),
    axis,
  );
  let drawnWidth;
  const draw = () => {
    if (!axis.isConnected) return observer.disconnect();
    if (axis.clientWidth === drawnWidth) return;
    drawnWidth = axis.clientWidth;
    const width = drawnWidth - GROUP_WIDTH;
    const scale = (time) => (width * (time - first)) / (last - first);
    byLane.forEach((own, index) => tracks[index].replaceChildren(...laneRows(own, scale)));
    axis.replaceChildren(...ticks(first, last, onClock, scale, width));
    lanes.querySelector("svg")?.remove();
    lanes.prepend(pathLine(spans, lanes));
  };
  const observer = new ResizeObserver(draw);
  observer.observe(axis);
  const untimed = entries.length - spans.length;
  const note = untimed > 0 && make("p.quiet", {}, `Not shown: ${counted(untimed, "sighting")} with no time.`);
  return make("section.panel", { id: "timeline", ariaLabel: "Timeline" }, lanes, note);
}
