// The page's state: the pictures of the person, those before them, and the filters.

const filters = byId("filters"), earlier = [];
let pictures = [], latestRequest = 0;

function searchForm() {
  const form = new FormData(filters);
  for (const name of ["after", "before"]) {
    const local = form.get(name);
    if (local) form.set(name, new Date(local).toISOString());
    else form.delete(name);
  }
  for (const { item, file, box } of pictures) {
    if (item) form.append("items", item);
    else for (const [name, value] of [["pictures", file], ["boxes", box.join()]]) form.append(name, value);
  }
  return form;
}

function showStore({ name, items, cameras, first }) {
  const named = Object.keys(cameras).filter(Boolean).sort((a, b) => a.localeCompare(b, [], { numeric: true }));
  byId("store").textContent = [name, counted(items, "item"), named.length && counted(named.length, "camera")].filter(Boolean).join(" · ");
  const shown = new Map([...filters.querySelectorAll("[name=camera]")].map((box) => [box.value, box.parentNode]));
  for (const camera of named) {
    const box = make("input", { type: "checkbox", name: "camera", value: camera });
    const label = shown.get(camera) ?? byId("cameras").appendChild(make("label", {}, box, camera, make("span", { className: "quiet" })));
    label.lastChild.textContent = cameras[camera].toLocaleString();
  }
  for (const [camera, label] of shown) if (!named.includes(camera)) label.remove();
  byId("cameras").hidden = !named.length;
  byId("period").hidden = !first;
}

async function refresh() {
  const request = ++latestRequest, searching = pictures.length > 0;
  byId("main").ariaBusy = "true";
  let results = [], error = "", announce = () => say("The search did not run", "");
  try {
    const asked = [ask("/api/info"), searching ? ask("/api/search", searchForm()) : ask(`/api/items?${new URLSearchParams(searchForm())}`)];
    const [info, answer] = await Promise.all(asked.map(async (response) => (await response).json()));
    results = searching ? answer.results : answer;
    announce = () => {
      showStore(info);
      if (!info.items) say("This store is empty", "Fill it with `resight gallery add STORE PATH`, then reload this page.");
      else if (searching || !results.length) sayVerdict({ ...answer, results, searched: answer.searched ?? 0 });
      else say("Latest in the store", "Click someone to search for them, or give a picture of your own.");
    };
  } catch (failure) {
    error = failure.message;
  }
  if (request !== latestRequest) return;
  announce();
  showError(error);
  showTimeline(searching ? results : []);
  showPeople(results, (item) => setPictures([{ item }]), (item) => setPictures([...pictures, { item }]));
  byId("save").hidden = !(searching && results.length);
  byId("main").ariaBusy = "false";
}

function setPictures(chosen, remember = true) {
  if (remember) earlier.push(pictures);
  pictures = chosen;
  byId("back").hidden = !earlier.length;
  showQuery(pictures, setPictures);
  refresh();
}

// A dropped or pasted picture starts a new search. The button adds to the present one.
async function takeFiles(files, kept) {
  if (byId("editor").open) return;
  try {
    const opened = [];
    for (const file of files) opened.push(await openPicture(file));
    if (opened.some(Boolean)) setPictures([...kept, ...opened.filter(Boolean)]);
  } catch (failure) {
    showError(failure.message);
  }
}

byId("save").onclick = async () => {
  try {
    const href = URL.createObjectURL(await (await ask("/api/search.csv", searchForm())).blob());
    make("a", { href, download: "resight-results.csv" }).click();
  } catch (failure) {
    showError(failure.message);
  }
};
byId("choose").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => takeFiles([...target.files], pictures).then(() => (target.value = ""));
byId("clear").onclick = () => setPictures([]);
byId("back").onclick = () => setPictures(earlier.pop(), false);
byId("zone").textContent = `(${Intl.DateTimeFormat().resolvedOptions().timeZone})`;
filters.onchange = refresh;
filters.onreset = () => setTimeout(refresh);
filters.onsubmit = (event) => event.preventDefault();
document.onpaste = (event) => takeFiles([...event.clipboardData.files], []);
document.onkeydown = (event) => {
  const plain = !(event.ctrlKey || event.metaKey || event.altKey || byId("editor").open);
  if (plain && event.key.toLowerCase() === "o") byId("file").click();
};
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type === "drop") takeFiles([...event.dataTransfer.files], []);
};
refresh();
