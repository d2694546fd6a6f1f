// Choosing the person in a picture: a click on one of the people found in it, or a box drawn or typed.

import { pictureAddress } from "../core/api.js";
import { button, counted, dialogButtons, make, showDialog } from "../core/dom.js";

const FIELDS = ["Left", "Top", "Width", "Height"];
const SMALLEST_SIDE = 4;

function advice({ people, note }) {
  if (people.length)
    return `${counted(people.length, "person", "people")} found. Click one, or drag a box from head to feet.`;
  return `${note ?? "Nobody was found in this picture."} Drag a box from head to feet, or type it in pixels.`;
}

// `upload` is the server's description of the picture. Resolves to [x, y, width, height], or to null.
export async function pickPerson(upload, initial) {
  const size = [upload.width, upload.height];
  const inputs = FIELDS.map((_, index) =>
    make("input", { type: "number", required: true, min: index < 2 ? 0 : SMALLEST_SIDE }),
  );
  const box = () => inputs.map((input) => Number(input.value));
  const place = (element, values) => {
    const [left, top, width, height] = values.map((value, index) => `${(100 * value) / size[index % 2]}%`);
    Object.assign(element.style, { left, top, width, height });
    return element;
  };
  const marquee = make("div.marquee", { hidden: true });
  const drawBox = () => {
    const [x, y] = box();
    [size[0] - SMALLEST_SIDE, size[1] - SMALLEST_SIDE, size[0] - x, size[1] - y].forEach(
      (most, index) => (inputs[index].max = most),
    );
    place(marquee, box()).hidden = false;
  };
  const setBox = (values) => {
    inputs.forEach((input, index) => (input.value = values[index]));
    drawBox();
  };

  // A smaller box lies above a larger one, so that someone in the background can be clicked too.
  const people = upload.people
    .toSorted((a, b) => a[0] - b[0])
    .map((found, index) => {
      const choose = () => {
        setBox(found);
        stage.closest("dialog").close("submitted");
      };
      const element = place(button(make("b", {}, String(index + 1)), choose, "found"), found);
      element.ariaLabel = `Person ${index + 1}`;
      element.style.zIndex =
        1 + upload.people.filter((other) => other[2] * other[3] > found[2] * found[3]).length;
      return element;
    });
  const image = make("img", { src: pictureAddress(upload), alt: "The picture", draggable: false });
  const stage = make("div.frame", { id: "frame" }, image, marquee, people);
  stage.style.setProperty("--shape", upload.width / upload.height);

  const pointed = (event) => {
    const { x, y, width, height } = stage.getBoundingClientRect();
    const shares = [(event.clientX - x) / width, (event.clientY - y) / height];
    return shares.map((share, index) => Math.round(Math.min(Math.max(share, 0), 1) * size[index]));
  };
  stage.onpointerdown = (down) => {
    const [x0, y0] = pointed(down);
    stage.onpointermove = (move) => {
      // The pointer is captured only once it has moved, so that a click still reaches a found person.
      if (!move.buttons || Math.hypot(move.clientX - down.clientX, move.clientY - down.clientY) < 5) return;
      stage.setPointerCapture(down.pointerId);
      const [x, y] = pointed(move);
      setBox([Math.min(x, x0), Math.min(y, y0), Math.abs(x - x0), Math.abs(y - y0)]);
    };
  };
  stage.onlostpointercapture = () => form.querySelector(".primary").focus();

  const numbers = make(
    "div.group.numbers",
    {},
    FIELDS.map((name, index) => make("label", {}, `${name} `, inputs[index])),
  );
  const form = make(
    "form",
    { oninput: drawBox },
    stage,
    make("footer", {}, numbers, dialogButtons("Search")),
  );
  // A whole frame starts with no box, so that a scene is not searched for as if it were one person.
  if (initial || !upload.whole_frame) setBox(initial ?? [0, 0, ...size]);
  return (await showDialog("Who are you looking for?", advice(upload), form)) ? box() : null;
}
