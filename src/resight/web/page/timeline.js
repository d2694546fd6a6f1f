// Results along time: a lane for each camera on the clock, or for each video where no clock is known.

const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];

function timelineSpans(results) {
  const onClock = results.some((result) => result.time);
  const spans = results
    .filter((result) => (onClock ? result.time : result.seconds))
    .map((result) => ({
      result,
      lane: (onClock && result.camera) || (result.seconds ? result.path : "Unknown camera"),
      from: onClock ? Date.parse(result.time) / 1000 : result.seconds.first,
      to: onClock ? Date.parse(result.end) / 1000 : result.seconds.last,
    }));
  return { onClock, spans };
}

function timelineAxis(first, last, onClock, place) {
  const step = TICK_SECONDS.find((seconds) => (last - first) / seconds <= 7) ?? 86400 * Math.ceil((last - first) / 604800);
  const shift = onClock ? new Date(1000 * first).getTimezoneOffset() * 60 : 0;
  const axis = make("div", { className: "axis" });
  for (let tick = Math.ceil((first - shift) / step) * step + shift; tick <= last; tick += step) {
    const midnight = (tick - shift) % 86400 === 0;
    const label = make("span", {}, onClock ? (midnight ? calendarDay : clockTime)(1000 * tick) : videoTime(tick));
    label.style.left = place(tick);
    axis.append(label);
  }
  const caption = onClock ? calendarDay(1000 * first) : "Into the video";
  return make("div", { className: "lane" }, make("span", { className: "quiet" }, caption), axis);
}

// Marks that would cover one another go into further rows, the best first. Past three rows they overlap.
function stacked(spans, gap) {
  const rows = [[], [], []];
  for (const span of spans) {
    const isFree = (row) => row.every((other) => span.from >= other.to + gap || other.from >= span.to + gap);
    (rows.find(isFree) ?? rows.at(-1)).push(span);
  }
  return rows.filter((row) => row.length);
}

function showTimeline(results) {
  const { onClock, spans } = timelineSpans(results), panel = byId("timeline");
  panel.hidden = !spans.length;
  if (!spans.length) return;
  const first = Math.min(...spans.map((span) => span.from));
  const last = Math.max(first + 1, ...spans.map((span) => span.to));
  const place = (time) => `${(100 * (time - first)) / (last - first)}%`;
  const mark = ({ result, from, to }) => {
    // The cards offer the same to the keyboard, so the marks stay out of its way.
    const button = make("button", { className: `mark ${markOf(result)}`, tabIndex: -1 }, String(result.rank));
    button.title = `Result ${result.rank}: ${periodOf(result)}`;
    button.onclick = () => byId("results").querySelector(`[data-item="${result.item}"]`).focus();
    const width = `calc(${place(first + to - from)} + 22px)`;
    Object.assign(button.style, { left: place(from), width, zIndex: results.length - result.rank });
    return linked(button, result.item);
  };
  const names = [...new Set(spans.map((span) => span.lane))].sort((a, b) => a.localeCompare(b, [], { numeric: true }));
  const paths = new Set(results.map((result) => result.path));
  const lanes = names.map((name) => {
    const rows = stacked(spans.filter((span) => span.lane === name), (24 * (last - first)) / Math.max(panel.clientWidth - 200, 100));
    const tracks = rows.map((row) => make("div", { className: "track" }, ...row.map(mark)));
    return make("div", { className: "lane" }, make("span", { title: name }, paths.has(name) ? fileName(name) : name), make("div", { className: "tracks" }, ...tracks));
  });
  panel.replaceChildren(...lanes, timelineAxis(first, last, onClock, place));
  const left = results.length - spans.length;
  if (left) panel.append(make("p", { className: "quiet" }, `Not shown: ${counted(left, "result")} with no time.`));
}
