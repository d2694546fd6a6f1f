// Making elements. Text from the store only ever becomes text nodes.

export const byId = (id) => document.getElementById(id);
export const fileName = (path) => path.split(/[\\/]/).pop();
export const counted = (count, one, many = `${one}s`) =>
  `${count.toLocaleString()} ${count === 1 ? one : many}`;
export const byName = (a, b) => a.localeCompare(b, [], { numeric: true });

// `tag` may name classes, as in "p.quiet". Children that are false, null or empty are left out.
export function make(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = Object.assign(document.createElement(name), properties);
  element.classList.add(...classes.filter(Boolean));
  element.append(...children.flat().filter(Boolean));
  return element;
}

export const button = (label, onclick, classes = "") =>
  make(`button.${classes}`, { type: "button", onclick }, label);

// Shows `form` in a modal dialog. Resolves to true if it is submitted, and to false if it is cancelled.
export function showDialog(title, advice, form) {
  const dialog = make(
    "dialog",
    { ariaLabel: title },
    make("h2", {}, title),
    make("p.quiet", {}, advice),
    form,
  );
  form.method = "dialog";
  form.addEventListener("submit", () => (dialog.returnValue = "submitted"));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "submitted");
    };
  });
}

export function dialogButtons(label) {
  const cancel = button("Cancel", (event) => event.target.closest("dialog").close());
  return make("div.group.end", {}, make("button.primary", { value: "submitted" }, label), cancel);
}

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
