// Choosing several cards, to act on them together.

// Returns the action that selects and deselects one card. `selected` is a Set of keys.
export function selectAction(selected, key, onChange) {
  const run = (event) => {
    if (!selected.delete(key)) selected.add(key);
    const card = event.target.closest(".card");
    card.classList.toggle("selected", selected.has(key));
    event.target.ariaPressed = String(selected.has(key));
    onChange();
  };
  return { label: "Select", sign: "Select", keys: ["S"], run };
}
