// The keyboard. Every key acts on the outlined card, or on the opened scan.

// A card that is out of sight is only brought back.
const onCurrent = (act) => () => current?.label && (byId("viewer").open || isInSight(current) ? act(current) : focusCurrent());
const press = (id) => () => byId(id)?.checkVisibility() && byId(id).click();

function isInSight(scan) {
  const [box, stage] = [cardOf(scan), byId("stage")].map((node) => node?.getBoundingClientRect());
  return box && box.bottom > stage.top && box.top < stage.bottom;
}

function cardsPerLine() {
  const grid = document.querySelector(".cards");
  return grid ? getComputedStyle(grid).gridTemplateColumns.split(" ").length : 1;
}

const UNDO_KEYS = { z: undo, "shift z": redo, "?": () => byId("help").showModal() };
const DECIDING = ["c", "g", "b", "u", "l", "y", "t", "z", "enter", " "];

const PAGE_KEYS = {
  ...UNDO_KEYS,
  d: press("download"),
  t: press("teach"),
  "/": () => byId("search").focus(),
  Escape: () => isFiltered() && show(NO_FILTERS),
};

const SCAN_KEYS = {
  ArrowRight: () => move(1),
  ArrowLeft: () => move(-1),
  j: () => move(1),
  k: () => move(-1),
  n: moveToWork,
  l: onCurrent(setClass),
  c: onCurrent(confirmClass),
  g: onCurrent((scan) => mark(scan, true)),
  b: onCurrent((scan) => mark(scan, false)),
  u: onCurrent(clear),
  a: onCurrent((scan) => scan.protocol && showProtocol(scan)),
};

const CARD_KEYS = {
  ...PAGE_KEYS,
  ...SCAN_KEYS,
  ArrowDown: () => move(cardsPerLine()),
  ArrowUp: () => move(-cardsPerLine()),
  Enter: () => current && openViewer(current),
  y: press("confirm-all"),
};

const VIEWER_KEYS = {
  ...SCAN_KEYS,
  ...UNDO_KEYS,
  ArrowUp: () => nudge("slice", 1),
  ArrowDown: () => nudge("slice", -1),
  PageUp: () => nudge("slice", 10),
  PageDown: () => nudge("slice", -10),
  ".": () => nudge("volume", 1),
  ",": () => nudge("volume", -1),
  "+": () => nudge("zoom", 0.5),
  "=": () => nudge("zoom", 0.5),
  "-": () => nudge("zoom", -0.5),
  0: () => look(PLAIN_LOOK),
  p: () => nextInMenu("plane"),
  s: () => nextInMenu("beside"),
};

// A control that has the focus keeps the keys that it has a use for.
function belongsToControl({ target }, key) {
  if (document.querySelector("#picker[open], #help[open], #question[open]") || target.closest("#search")) return true;
  if (target.closest("select")) return key !== "Escape";
  if (target.closest("input")) return /^(Arrow|Page|Enter)/.test(key);
  return key === "Enter" && target.closest("button, summary");
}

document.onkeydown = (event) => {
  const plain = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const key = plain === "z" && event.shiftKey ? "shift z" : plain;
  if (event.target === byId("search") && key === "Enter") return move(0);
  const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && plain !== "z";
  const keys = byId("viewer").open ? VIEWER_KEYS : view.name === "scans" ? CARD_KEYS : PAGE_KEYS;
  const isLeaving = key === "Escape" && (event.target === byId("order") || (event.target === byId("search") && !view.search));
  if (isLeaving) return event.target.blur();
  if (isShortcut || belongsToControl(event, key) || !Object.hasOwn(keys, key)) return;
  event.preventDefault();
  keys[key]();
};

// A key that is held down would decide on one scan after another, or answer its own question.
addEventListener("keydown", (event) => {
  const isTyped = event.target.closest("#search, #class-name") && event.key !== "Enter";
  if (!event.repeat || isTyped || !DECIDING.includes(event.key.toLowerCase())) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });
