// What every view draws with.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const rounded = (value) => String(Number(value.toPrecision(3)));
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const natural = new Intl.Collator("en", { numeric: true }).compare;
const present = (children) => children.flat(2).filter(Boolean);

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

// Children are appended as nodes or as text, so no header or file name is ever parsed as markup.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}
const el = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
// The second click of a double click may land on something that the first has just uncovered.
const singleClick = (act) => (event) => event.detail <= 1 && act();
const note = (...text) => el("p", { class: "note" }, ...text);

// Gives a node new children. The keyboard's focus passes to the control of the same name.
function redraw(node, ...children) {
  const focused = node.contains(document.activeElement) && document.activeElement;
  node.replaceChildren(...present(children));
  if (!focused || focused.isConnected) return;
  const heir = [...node.querySelectorAll("[name]")].find((each) => each.name === focused.name);
  (heir ?? node.closest("[tabindex]"))?.focus({ preventScroll: true });
}

function toast(text, ...actions) {
  redraw(byId("toast"), text && [
    el("span", {}, text),
    actions,
    el("button", { "aria-label": "Dismiss", onclick: () => toast(null) }, "✕"),
  ]);
  // An open dialog makes all else inert.
  (byId("viewer").open ? byId("viewer") : byId("main")).append(byId("toast"));
}

// A browser may refuse storage, or run out of it.
function storage(name) {
  return {
    get(key) {
      try {
        return JSON.parse(window[name].getItem(key));
      } catch {
        return null;
      }
    },
    set(key, value) {
      try {
        if (value == null) window[name].removeItem(key);
        else window[name].setItem(key, JSON.stringify(value));
        return true;
      } catch {
        return false;
      }
    },
  };
}
const browserStorage = storage("localStorage");
const tabStorage = storage("sessionStorage");
