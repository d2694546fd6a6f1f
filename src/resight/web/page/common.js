// The server, and the making of elements. Text from the store only ever becomes text nodes.

const token = new URLSearchParams(location.search).get("token");
const byId = (id) => document.getElementById(id);
const cropAddress = (item) => `/api/items/${item}/crop?token=${encodeURIComponent(token)}`;
const fileName = (path) => path.split(/[\\/]/).pop();
const counted = (count, one, many = `${one}s`) => `${count.toLocaleString()} ${count === 1 ? one : many}`;

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

async function ask(path, body) {
  const request = { method: body ? "POST" : "GET", body, headers: { Authorization: `Bearer ${token}` } };
  const response = await fetch(path, request).catch(() => {
    throw new Error("The server does not answer. Run `resight serve` again, and open the link that it prints.");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  const listed = Array.isArray(detail) && detail.map((fault) => `${fault.loc.at(-1)}: ${fault.msg}`).join("\n");
  throw new Error(listed || detail || "The search failed. The terminal that runs `resight serve` says why.");
}

function showError(message = "") {
  Object.assign(byId("error"), { textContent: message, hidden: !message });
}

const clockTime = (time) => new Date(time).toLocaleTimeString([], { hourCycle: "h23" });
const calendarDay = (time) => new Date(time).toLocaleDateString([], { dateStyle: "medium" });
const videoTime = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
