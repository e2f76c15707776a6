// The keyboard. Every key acts on the outlined card, or on the opened scan.

const onCurrent = (act) => () => current?.label && act(current);
const press = (id) => () => byId(id)?.checkVisibility() && byId(id).click();

function cardsPerLine() {
  const grid = document.querySelector(".cards");
  return grid ? getComputedStyle(grid).gridTemplateColumns.split(" ").length : 1;
}

const PAGE_KEYS = {
  z: undo,
  d: press("download"),
  t: press("teach"),
  "/": () => byId("search").focus(),
  "?": () => byId("help").showModal(),
  Escape: () => isFiltered() && show(NO_FILTERS),
};

const SCAN_KEYS = {
  ArrowRight: () => move(1),
  ArrowLeft: () => move(-1),
  j: () => move(1),
  k: () => move(-1),
  n: moveToWork,
  l: onCurrent(setClass),
  c: onCurrent(toggleConfirmed),
  g: onCurrent((scan) => toggleGood(scan, true)),
  b: onCurrent((scan) => toggleGood(scan, false)),
  u: onCurrent((scan) => clear([scan])),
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
  z: undo,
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
  if (target.closest("#picker, #help, #search")) return true;
  if (target.closest("input, select")) return /^(Arrow|Page|Enter)/.test(key);
  return key === "Enter" && target.closest("button, summary");
}

document.onkeydown = (event) => {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (event.target === byId("search") && key === "Enter") return move(0);
  const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && key !== "z";
  const keys = byId("viewer").open ? VIEWER_KEYS : view.name === "scans" ? CARD_KEYS : PAGE_KEYS;
  if (isShortcut || belongsToControl(event, key) || !Object.hasOwn(keys, key)) return;
  event.preventDefault();
  keys[key]();
};
