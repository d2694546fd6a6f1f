// The pictures of the person: each is {file, image, box} for an upload, or {item} for a stored one.

const UPLOAD_BYTES = 19.9e6;

async function openPicture(file) {
  if (file.size > UPLOAD_BYTES) throw new Error(`${file.name} is past the limit of 20 MB. Crop it or scale it down.`);
  const image = make("img", { src: URL.createObjectURL(file) });
  await image.decode().catch(() => {
    throw new Error(`${file.name} is not a picture that can be read. Use a JPEG, PNG, WebP or BMP file.`);
  });
  const picture = { file, image, box: [0, 0, image.naturalWidth, image.naturalHeight] };
  const isCrop = image.naturalHeight >= 1.85 * image.naturalWidth && image.naturalHeight <= 1000;
  return isCrop ? picture : editBox(picture);
}

// Resolves to the picture with its new box, or to null if the user cancels.
function editBox(picture) {
  const dialog = byId("editor"), stage = byId("stage"), form = dialog.querySelector("form");
  const inputs = [..."xywh"].map((name) => form.elements[name]);
  const size = [picture.image.naturalWidth, picture.image.naturalHeight];
  const box = () => inputs.map((input) => Number(input.value));
  const draw = () => {
    const [left, top, width, height] = box().map((value, i) => `${(100 * value) / size[i % 2]}%`);
    Object.assign(byId("marquee").style, { left, top, width, height });
  };
  const set = (values) => {
    inputs.forEach((input, i) => Object.assign(input, { max: size[i % 2], value: values[i] }));
    draw();
  };
  const pointed = (event) => {
    const { x, y, width, height } = stage.getBoundingClientRect();
    const shares = [(event.clientX - x) / width, (event.clientY - y) / height];
    return shares.map((share, i) => Math.round(Math.min(Math.max(share, 0), 1) * size[i]));
  };
  stage.onpointerdown = (down) => {
    const [x0, y0] = pointed(down);
    stage.setPointerCapture(down.pointerId);
    stage.onpointermove = (move) => {
      const [x, y] = pointed(move);
      set([Math.min(x, x0), Math.min(y, y0), Math.abs(x - x0), Math.abs(y - y0)]);
    };
  };
  stage.onlostpointercapture = () => {
    stage.onpointermove = null;
    form.querySelector(".primary").focus();
  };
  form.oninput = draw;
  byId("frame").src = picture.image.src;
  set(picture.box);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue ? { ...picture, box: box() } : null);
  });
}

function queryThumbnail({ item, image, box, file }) {
  if (item) return make("img", { src: cropAddress(item), alt: "A stored picture of the person" });
  const canvas = make("canvas", { width: Math.ceil((300 * box[2]) / Math.max(box[2], box[3])), role: "img" });
  Object.assign(canvas, { height: Math.ceil((canvas.width * box[3]) / box[2]), ariaLabel: file.name });
  canvas.getContext("2d").drawImage(image, ...box, 0, 0, canvas.width, canvas.height);
  return canvas;
}

function showQuery(pictures, change) {
  const tiles = pictures.map((picture, place) => {
    const edit = async () => {
      const edited = await editBox(picture);
      if (edited) change(pictures.with(place, edited));
    };
    const remove = () => {
      change(pictures.toSpliced(place, 1));
      byId("choose").focus();
    };
    const actions = [
      picture.file && make("button", { className: "link", onclick: edit }, "Box"),
      make("button", { className: "link", onclick: remove }, "Remove"),
    ];
    return make("li", {}, queryThumbnail(picture), make("div", { className: "row" }, ...actions));
  });
  byId("query").replaceChildren(...tiles);
  byId("clear").hidden = !pictures.length;
  byId("choose").lastChild.textContent = pictures.length ? "Drop or paste to start afresh" : "or drop or paste one anywhere";
  byId("choose").firstChild.textContent = pictures.length ? "Add a picture of this person" : "Choose a picture";
}
