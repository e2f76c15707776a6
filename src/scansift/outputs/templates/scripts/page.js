// What is shown, where the reader is in it, and the start.

const PAGE_SIZE = 60;
const PLACE_KEY = `scansift:place:${data.name}`;
const NO_FILTERS = { ...Object.fromEntries(Object.keys(FACETS).map((facet) => [facet, null])), group: null, search: "" };
const VIEWS = { scans: scansView, subjects: subjectsView, map: mapView };

const view = { name: "scans", order: "worst", page: 0, ...NO_FILTERS };
let shown = [];
let current = null;
let searched = [];
let drawings = 0;

const ORDERS = {
  unsure: (a, b) => (a.confidence ?? 2) - (b.confidence ?? 2),
  sure: (a, b) => (b.confidence ?? -1) - (a.confidence ?? -1),
  label: (a, b) => !a.label - !b.label || natural(labelOf(a), labelOf(b)),
  subject: (a, b) => !a.subject - !b.subject || natural(a.site, b.site) || natural(a.subject, b.subject) || natural(a.session, b.session),
  path: (a, b) => natural(a.path, b.path),
};

const isFiltered = (filters = view) => Object.keys(NO_FILTERS).some((name) => filters[name]);
const mentions = (texts) => searched.every((word) => texts.some((text) => text && word.test(text)));

function filteredScans() {
  const literal = (word) => new RegExp(word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
  searched = view.search.split(/\s+/).filter(Boolean).map(literal);
  const keys = new Set(view.group?.keys);
  const inGroup = (scan) => {
    if (view.group.protocol) return classInDoubt(scan) && protocolOf(scan) === view.group.protocol;
    return view.group.visit ? visitOf(scan) === view.group.visit : keys.has(scan.key);
  };
  const facets = Object.keys(FACETS).filter((facet) => view[facet]);
  const matching = scans.filter((scan) =>
    facets.every((facet) => FACETS[facet](scan, stateOf(scan)) === view[facet]) &&
    (!view.group || inGroup(scan)) &&
    (!view.search || mentions([scan.path, scan.description, scan.reason, labelOf(scan), visitOf(scan), ...variantsOf(scan)])),
  );
  return view.order === "worst" ? matching : matching.sort(ORDERS[view.order]);
}

function paged(items, size = PAGE_SIZE) {
  view.page = clamp(view.page, 0, Math.ceil(items.length / size) - 1) || 0;
  const start = view.page * size;
  const page = items.slice(start, start + size);
  const span = page.length < items.length ? `${number(start + 1)}–${number(start + page.length)} of ` : "";
  byId("position").textContent = span ? span + number(items.length) : `${number(items.length)} shown`;
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + page.length >= items.length;
  return page;
}

async function drawView() {
  const drawing = ++drawings;
  let children = VIEWS[view.name]();
  if (children instanceof Promise) {
    byId("stage").ariaBusy = true;
    children = await children.catch((error) => note(error.message));
    if (drawing !== drawings) return;
  }
  byId("stage").ariaBusy = false;
  redraw(byId("view"), children);
  select(current);
}

// After a decision. The cards stay where they are.
function refresh() {
  drawFilters();
  drawWorkLeft();
  drawBulkButtons();
  for (const node of document.querySelectorAll(".card")) {
    const scan = byKey.get(Number(node.dataset.key));
    if (scan) drawDecision(node, scan);
    else node.inert = true;
  }
  if (byId("viewer").open) drawDecision(byId("viewer"), viewer.scan);
  if (view.name !== "scans") drawView();
}

function turnPage(page) {
  view.page = page;
  current = null;
  drawView();
  byId("stage").scrollTop = 0;
}

// Each new view or filter is a place that Back returns from, but for the letters of a search.
function show(changes) {
  const isTyping = Object.keys(changes).join() === "search";
  history.replaceState({ ...view }, "");
  Object.assign(view, { page: 0 }, changes);
  history[isTyping ? "replaceState" : "pushState"]({ ...view }, "");
  toast(null);
  if (!isTyping) {
    rankScans();
    byId("resort").hidden = true;
  }
  drawAll();
}

function drawAll() {
  shown = filteredScans();
  for (const tab of byId("views").children) tab.ariaPressed = tab.name === view.name;
  for (const id of ["search", "order"]) byId(id).value = view[id];
  redraw(byId("group"), view.group && el("button", { class: "chip", onclick: () => show({ group: null }) }, `${view.group.name} ✕`));
  drawFilters();
  drawWorkLeft();
  drawBulkButtons();
  turnPage(view.page);
}

const cardOf = (scan) => document.querySelector(`.card[data-key="${scan?.key}"]`);

function select(scan) {
  document.querySelector(".card[aria-current]")?.removeAttribute("aria-current");
  current = scan;
  cardOf(scan)?.setAttribute("aria-current", true);
}

function focusCurrent() {
  cardOf(current)?.focus({ preventScroll: true });
  cardOf(current)?.scrollIntoView({ block: "nearest" });
}

function moveTo(index) {
  const page = Math.floor(index / PAGE_SIZE);
  if (view.name === "scans" && page !== view.page) turnPage(page);
  select(shown[index]);
  if (!byId("viewer").open) focusCurrent();
  else if (viewer.scan !== current) openViewer(current);
}

function move(step) {
  const index = current ? shown.indexOf(current) + step : view.page * PAGE_SIZE;
  if (shown.length > 0) moveTo(clamp(index, 0, shown.length - 1));
}

function moveToWork() {
  const here = shown.indexOf(current);
  const later = shown.findIndex((scan, index) => index > here && isToDo(scan));
  const index = later >= 0 ? later : shown.findIndex(isToDo);
  if (index >= 0) moveTo(index);
  else if (tally.toDo === 0) toast("Nothing is left to look at.");
  else {
    show(NO_FILTERS);
    moveToWork();
  }
}

function keepPlace() {
  tabStorage.set(PLACE_KEY, { view, key: current?.key, isOpen: byId("viewer").open, scroll: byId("stage").scrollTop });
}

function returnToPlace() {
  const place = tabStorage.get(PLACE_KEY);
  Object.assign(view, place?.view);
  rankScans();
  drawAll();
  byId("stage").scrollTop = place?.scroll ?? 0;
  const index = shown.indexOf(byKey.get(place?.key));
  if (index >= 0) moveTo(index);
  if (current && place.isOpen) openViewer(current);
  else byId("viewer").close();
}

for (const tab of byId("views").children) tab.onclick = () => show({ name: tab.name });
for (const dialog of document.querySelectorAll("#picker, #help")) {
  dialog.onclick = (event) => event.target === dialog && dialog.close();
}
byId("search").oninput = (event) => show({ search: event.target.value });
byId("order").onchange = (event) => show({ order: event.target.value });
byId("filters").onclick = () => (byId("filters").ariaExpanded = byId("filters").ariaExpanded !== "true");
byId("resort").onclick = () => show({});
byId("previous").onclick = () => turnPage(view.page - 1);
byId("next").onclick = () => turnPage(view.page + 1);
byId("confirm-all").onclick = () => decideAll(shown);
byId("label-all").onclick = () => labelAll(shown);
byId("undo").onclick = singleClick(undo);
byId("redo").onclick = singleClick(redo);
byId("all-keys").onclick = () => byId("help").showModal();
window.onpopstate = ({ state }) => {
  for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
  Object.assign(view, state);
  drawAll();
};
window.onresize = () => view.name === "map" && drawView();
window.onunhandledrejection = ({ reason }) => toast(reason.message);

loadScans().then(() => {
  returnToPlace();
  window.onpagehide = keepPlace;
});
