// Times as the page shows them, in the browser's zone, and periods as the user types them.

export const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;

const clock = new Intl.DateTimeFormat([], {
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});
const calendar = new Intl.DateTimeFormat([], { dateStyle: "medium" });
const twoDigits = (number) => String(Math.floor(number)).padStart(2, "0");

export const clockTime = (time) => clock.format(new Date(time));
export const calendarDay = (time) => calendar.format(new Date(time));

export function fileOffset(seconds) {
  const minutes =
    seconds >= 3600
      ? `${Math.floor(seconds / 3600)}:${twoDigits((seconds / 60) % 60)}`
      : Math.floor(seconds / 60);
  return `${minutes}:${twoDigits(seconds % 60)}`;
}

const range = (first, last) => (first === last ? first : `${first}–${last}`);
export const clockRange = ({ time, end }) => time && range(clockTime(time), clockTime(end));
export const offsetRange = ({ seconds }) =>
  seconds && range(fileOffset(seconds.first), fileOffset(seconds.last));
export const whenSeen = (sighting) => clockRange(sighting) || offsetRange(sighting);

// One end of a period, from text such as "2026-05-04" or "2026-05-04T9:30". The parts that are left out take
// their first value for the start and their last for the end, so "To 9:30" includes 09:30:59.
function periodLimit(text, control, isEnd) {
  if (!text) return null;
  const [date, time = ""] = text.split(/T(.*)/);
  if (!date) throw new Error(`“${control}” has a time of day but no date. Choose a date too.`);
  const typed = time.match(/^(?:([01]?\d|2[0-3])(?:[:.]?([0-5]\d)(?:[:.]?([0-5]\d))?)?)?$/);
  if (!typed)
    throw new Error(`“${time}” under “${control}” is not a time of day. Write it like 09:30 or 21:05:10.`);
  const parts = (isEnd ? [23, 59, 59] : [0, 0, 0]).map((fallback, index) =>
    twoDigits(typed[index + 1] ?? fallback),
  );
  const moment = new Date(`${date}T${parts.join(":")}`);
  if (Number.isNaN(moment.getTime()))
    throw new Error(`“${date}” under “${control}” is not a date. Choose another.`);
  return moment.toISOString().replace(".000Z", isEnd ? ".999999Z" : ".000000Z");
}

export function period({ from, to }) {
  const after = periodLimit(from, "From", false);
  const before = periodLimit(to, "To", true);
  if (after && before && after > before) throw new Error("“From” is later than “To”. Change one of them.");
  return { after, before };
}
