// The pictures of the person who is sought: choosing, dropping and pasting them, and showing them.

import { currentState, go, newSearch } from "../core/address.js";
import { cropAddress, getJson, pictureAddress, request } from "../core/api.js";
import { button, byId, make } from "../core/dom.js";
import { withKeys } from "../core/keys.js";
import { hideNotice, showNote } from "../core/notices.js";
import { pickPerson } from "./picker.js";

const MOST_PICTURES = 16;
// The server's limit of 20 MB also counts the few lines that wrap the file.
const UPLOAD_BYTES = 19.99e6;

export function parsePicture(text) {
  const [picture, box] = text.split(":");
  return { picture, box };
}

const pictureText = (picture, box) => (box ? `${picture}:${box}` : picture);
const findPeople = (picture) => getJson(`/api/pictures/${encodeURIComponent(picture)}/people`);

async function choosePerson(picture, box) {
  showNote("Looking for people in the picture…", { lasting: true });
  const found = await findPeople(picture);
  hideNotice();
  const chosen = await pickPerson(found, box?.split(",").map(Number));
  return chosen && pictureText(picture, chosen);
}

// Resolves to the picture as the address holds it, or to null if the user cancels.
async function upload(file) {
  if (file.size > UPLOAD_BYTES)
    throw new Error(`${file.name} is larger than 20 MB. Crop it or scale it down.`);
  const body = new FormData();
  body.append("file", file);
  const { picture, whole_frame } = await (await request("/api/pictures", { method: "POST", body })).json();
  return whole_frame ? choosePerson(picture) : picture;
}

// A dropped or pasted picture starts a new search. A chosen one joins the present search.
async function takeFiles(files, join) {
  if (!files.length || document.querySelector("dialog[open]:not(#viewer)")) return;
  const kept = join ? currentState().picture : [];
  if (kept.length + files.length > MOST_PICTURES) {
    throw new Error(
      `A search takes up to ${MOST_PICTURES} pictures, and this would make ${kept.length + files.length}. Choose the clearest ones.`,
    );
  }
  const pictures = [];
  for (const file of files) pictures.push(await upload(file));
  if (!pictures.some(Boolean)) return;
  document.activeElement.blur();
  (join ? go : newSearch)({ picture: [...new Set([...kept, ...pictures])] });
}

function pictureTile(text, index, all) {
  const { picture, box } = parsePicture(text);
  const changeBox = async () => {
    const changed = await choosePerson(picture, box);
    if (changed) go({ picture: all.with(index, changed) });
  };
  const tools = [
    button("Box", changeBox, "link"),
    button("Remove", () => go({ picture: all.toSpliced(index, 1) }), "link"),
  ];
  return make(
    "li",
    {},
    make("img", { src: pictureAddress({ picture, box }), alt: "A picture of the person" }),
    make("div", {}, tools),
  );
}

// `item` is the stored sighting to show when there is no uploaded picture.
export function queryPanel(state, item) {
  const searching = state.picture.length > 0 || state.item.length > 0;
  const words = searching
    ? [make("b", {}, "Add a picture")]
    : [
        make("b", {}, "Choose a picture"),
        make("span.quiet", {}, "or drop or paste one anywhere. A whole frame will do."),
      ];
  const choose = withKeys(
    button(words, () => byId("file").click(), searching ? "drop" : "drop.large"),
    ["O"],
  );
  const title = make(
    "div.heading",
    {},
    make("h3", {}, "Who to find"),
    searching && button("New search", () => newSearch({}), "link"),
  );
  const tiles = state.picture.map(pictureTile);
  if (item && !tiles.length)
    tiles.push(make("li", {}, make("img", { src: cropAddress(item), alt: "The person" }), make("div")));
  return [make("section", {}, title, make("ul", { id: "query" }, tiles), choose)];
}

byId("file").onchange = ({ target }) => takeFiles([...target.files], true).finally(() => (target.value = ""));
document.onpaste = (event) => takeFiles([...event.clipboardData.files], false);
document.ondragover =
  document.ondragleave =
  document.ondrop =
    (event) => {
      event.preventDefault();
      document.body.classList.toggle("dragging", event.type === "dragover");
      if (event.type === "drop") takeFiles([...event.dataTransfer.files], false);
    };
