// Names come from streams and files, so they are only ever set as text.

export const $ = (id) => document.getElementById(id);

export function createElement(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

export const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;
export const formatClass = (name) => name.replaceAll("_", " ");

const previousValues = new Map();

// Returns whether `value` differs from that of the last call with `key`.
export function hasChanged(key, value) {
  const text = JSON.stringify(value);
  if (previousValues.get(key) === text) return false;
  previousValues.set(key, text);
  return true;
}

export function handleSpaceKey(handler) {
  document.addEventListener("keydown", (event) => {
    const isOnButton = event.target.matches("button") && event.target.checkVisibility();
    if (event.code !== "Space" || event.repeat || isOnButton) return;
    event.preventDefault();
    handler();
  });
}
