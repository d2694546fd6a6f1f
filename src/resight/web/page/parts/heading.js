// The words above a view, with its buttons; and the steps between pages of a long list.

import { go } from "../core/address.js";
import { button, make } from "../core/dom.js";

export function heading(title, advice, buttons = [], style = "") {
  const words = make(
    "div",
    { role: "status" },
    make(`h2.${style}`, { id: "heading" }, title),
    make("p.quiet", { id: "advice" }, advice),
  );
  return make("div.heading", {}, words, make("div.group", {}, buttons));
}

export const pageNumber = (state) => Math.max(1, Math.floor(Number(state.page)) || 1);

export function pager(state, total, perPage) {
  const page = pageNumber(state);
  const pages = Math.max(1, Math.ceil(total / perPage));
  if (pages === 1 && page === 1) return null;
  const step = (label, target, disabled) =>
    Object.assign(
      button(label, () => go({ page: target })),
      { disabled },
    );
  return make(
    "nav.group.pager",
    { ariaLabel: "Pages" },
    step("Previous page", Math.min(page - 1, pages), page === 1),
    make("span.quiet", {}, `${page.toLocaleString()} of ${pages.toLocaleString()}`),
    step("Next page", page + 1, page >= pages),
  );
}
