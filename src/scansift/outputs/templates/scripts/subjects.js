// The Subjects view: a line for each visit, a column for each class. The states are those of
// `scansift check`, which the page only draws.

const CELL_STATES = ["missing", "bad", "off-protocol", "doubtful", "present"];

function visitCell(visit, label) {
  const cell = visit.cells[label];
  if (!cell) return el("td");
  const stale = !data.live && cell.keys.some((key) => byKey.has(key) && isChangedHere(byKey.get(key)));
  const state = stale ? "changed" : cell.state;
  const members = cell.keys.length ? { keys: cell.keys } : { visit: visit.name };
  const onclick = () => show({ ...NO_FILTERS, name: "scans", group: { name: `${visit.name}, ${label}: ${cell.reason ?? state}`, ...members } });
  const title = stale ? "Changed in this copy. The state follows once the results have the change." : cell.reason;
  const face = state === "present" ? "✓" : state;
  return el("td", {}, el("button", { class: `cell ${state}`, title, "aria-label": `${label} ${state}`, onclick }, face));
}

function visitLine(visit, labels) {
  const onclick = () => show({ ...NO_FILTERS, name: "scans", group: { name: visit.name, visit: visit.name } });
  return el("tr", {},
    el("th", { scope: "row" }, el("button", { class: "link", onclick }, visit.name), el("p", { class: "path" }, el("bdi", {}, visit.path?.replace(/[\\/][^\\/]*$/, "")))),
    labels.map((label) => visitCell(visit, label)),
  );
}

// A class filter narrows the columns. It drops no visit, or those that lack the class would go.
async function subjectsView() {
  const table = await source.visits();
  const labels = table.labels.filter((label) => !view.label || label === view.label);
  const statesOf = (visit) => labels.map((label) => visit.cells[label]?.state).filter(Boolean);
  const faults = (visit) => statesOf(visit).filter((state) => state !== "present").length;
  const visits = table.visits.filter((visit) => mentions([visit.name, visit.path]));
  if (view.order === "worst") visits.sort((a, b) => faults(b) - faults(a));
  const totals = grouped(visits.flatMap(statesOf), (state) => state);
  const summary = CELL_STATES.filter((state) => totals.has(state)).map((state) => `${number(totals.get(state).length)} ${state}`);
  const page = paged(visits);
  return [
    el("h2", {}, counted(visits.length, "visit"), el("span", {}, summary.join(", "))),
    note(view.label && labels.length === 0 ? `${view.label} is not required of any visit.` : table.note),
    page.length > 0 && el("div", { class: "sheet" }, el("table", {},
      el("thead", {}, el("tr", {}, el("th", {}, "Visit"), labels.map((label) => el("th", {}, classIcon(label), label)))),
      el("tbody", {}, page.map((visit) => visitLine(visit, labels))),
    )),
  ];
}
