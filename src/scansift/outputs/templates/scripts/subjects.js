// The Subjects view: a line for each visit, a column for each class. The states are those of
// `scansift check`, which the page only draws. A cell is [state, reason, the keys of its scans].

const CELL_STATES = ["missing", "bad", "off-protocol", "doubtful", "present"];

function visitCell(visit, label) {
  if (!visit.cells[label]) return el("td", { class: "note", title: `No ${label}` }, "–");
  const [stored, reason, keys] = visit.cells[label];
  const own = keys.map((key) => byKey.get(key)).filter(Boolean);
  const stale = !data.live && own.some(isChangedHere);
  const state = stale ? "changed" : stored;
  const members = keys.length ? { keys } : { visit: visit.name };
  const onclick = () => show({ ...NO_FILTERS, name: "scans", group: { name: `${visit.name}, ${label}: ${reason}`, ...members } });
  const title = stale ? "Changed in this copy. The state follows once the results have the change." : reason;
  const count = own.filter((scan) => !scan.duplicateOf).length;
  const face = `${state === "present" ? "✓" : state}${count > 1 ? ` (${count})` : ""}`;
  return el("td", {}, el("button", { class: `cell ${state}`, title, "aria-label": `${label} ${state}`, onclick }, face));
}

function visitLine(visit, labels) {
  const onclick = () => show({ ...NO_FILTERS, name: "scans", group: { name: visit.name, visit: visit.name } });
  return el("tr", {},
    el("th", { scope: "row" }, el("button", { class: "link", onclick }, visit.name), el("p", { class: "path" }, el("bdi", {}, visit.path?.replace(/[\\/][^\\/]*$/, "")))),
    labels.map((label) => visitCell(visit, label)),
  );
}

// A class filter narrows the columns, and drops no visit, or those that lack the class would go.
// Any other filter keeps the visits of the scans that it shows.
function filteredVisits(visits) {
  if (!isFiltered({ ...view, label: null, search: "" })) return visits.filter((visit) => mentions([visit.name, visit.path]));
  const names = new Set(shown.map(visitOf));
  return visits.filter((visit) => names.has(visit.name));
}

async function subjectsView() {
  const table = await source.visits();
  const columns = new Set(table.labels);
  for (const { cells } of table.labels.length ? [] : table.visits) for (const label in cells) columns.add(label);
  const ordered = table.labels.length ? table.labels : classes().filter((label) => columns.has(label));
  const labels = ordered.filter((label) => !view.label || label === view.label);
  const totals = new Map();
  const counts = filteredVisits(table.visits).map((visit) => {
    const states = labels.map((label) => visit.cells[label]?.[0]).filter(Boolean);
    for (const state of states) totals.set(state, (totals.get(state) ?? 0) + 1);
    return { visit, faults: states.filter((state) => state !== "present").length };
  });
  if (view.order === "worst") counts.sort((a, b) => b.faults - a.faults);
  const summary = CELL_STATES.filter((state) => totals.has(state)).map((state) => `${number(totals.get(state))} ${state}`);
  const page = paged(counts);
  return [
    el("h2", {}, counted(counts.length, "visit"), el("span", {}, summary.join(", "))),
    note(view.label && labels.length === 0 ? `${view.label} is not required of any visit.` : table.note),
    page.length > 0 && el("div", { class: "sheet" }, el("table", {},
      el("thead", {}, el("tr", {}, el("th", {}, "Visit"), labels.map((label) => el("th", {}, classIcon(label), label)))),
      el("tbody", {}, page.map(({ visit }) => visitLine(visit, labels))),
    )),
  ];
}
