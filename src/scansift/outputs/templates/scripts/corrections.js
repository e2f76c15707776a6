// corrections.csv: how decisions leave a copy of the report, and enter another.

const FORMULA = /^('*\s*[=+\-@]|'*[\t\r])/; // a spreadsheet would run such a cell
const UNDECIDED = "undecided";
const VERDICTS = new Map([
  [UNDECIDED, null],
  ...["yes", "y", "true", "1", "good"].map((word) => [word, true]),
  ...["no", "n", "false", "0", "bad"].map((word) => [word, false]),
]);

const csvCell = (text) => `"${(FORMULA.test(text) ? `'${text}` : text).replaceAll('"', '""')}"`;

// The column `seen`, as `scansift.records.Seen` spells it, with the decisions that it shows.
const MARKS = { true: "y", false: "n", null: "-" };

function seenWith(scan, { chosen, good }) {
  const [id, revision, status] = scan.seen.split("/");
  return [id, revision, status, MARKS[chosen != null] + MARKS[good], chosen ?? scan.label].join("/");
}

function decisionIn(seen) {
  const [, , , [reviewed, good] = "n-", ...label] = (seen ?? "").split("/");
  return { chosen: reviewed === "y" ? label.join("/") : null, good: good === "-" ? null : good === "y" };
}

// Each line names the state that this copy knew, so that it cannot undo a later decision.
function correctionCells(scan) {
  const known = sent.get(scan.key) ?? recorded.get(scan.key);
  const cell = (field, text) => text ?? ((known[field] ?? recorded.get(scan.key)[field]) == null ? "" : UNDECIDED);
  const [label, good] = [cell("chosen", scan.chosen), cell("good", { true: "yes", false: "no" }[scan.good])];
  const seen = scan.seen && seenWith(scan, known);
  return [scan.origin, label, good, scan.label, scan.description, scan.id, seen].map((each) => csvCell(each ?? ""));
}

function downloadCorrections() {
  const due = scans.filter((scan) => isDecided(scan) || isChangedHere(scan) || isDecided(sent.get(scan.key) ?? {}));
  const lines = due.sort((a, b) => natural(a.origin, b.origin)).map(correctionCells);
  for (const scan of due.filter((each) => isChangedHere(each) || sent.get(each.key))) {
    sent.set(scan.key, decisionOf(scan));
    storeMark(scan);
  }
  if (lines.length === 0) return toast("There are no corrections yet.");
  const table = ["\ufeffpath,label,good,was,description,id,seen", ...lines, ""].join("\r\n");
  const href = URL.createObjectURL(new Blob([table], { type: "text/csv" }));
  el("a", { href, download: "corrections.csv" }).click();
  drawWorkLeft();
}

// Gives each line as an object. A spreadsheet may have saved it with another separator.
function parseCorrections(text) {
  const heading = /^"?path"?([,;\t])"?label"?\1"?good\b/im.exec(text);
  if (!heading) throw new Error("Its columns do not begin path, label, good.");
  const cells = new RegExp(`(?:"((?:[^"]|"")*)"|([^${heading[1]}\\r\\n]*))(${heading[1]}|\\r\\n?|\\n|$)`, "g");
  const lines = [[]];
  for (const [, quoted, bare, end] of text.slice(heading.index).matchAll(cells)) {
    const cell = quoted?.replaceAll('""', '"') ?? bare;
    lines.at(-1).push((cell[0] === "'" && FORMULA.test(cell) ? cell.slice(1) : cell).trim());
    if (end !== heading[1]) lines.push([]);
  }
  const [names, ...rows] = lines.filter((line) => line.some(Boolean));
  return rows.map((row) => Object.fromEntries(names.map((name, at) => [name.toLowerCase(), row[at] ?? ""])));
}

function correction({ path, label, good }) {
  const verdict = VERDICTS.get(good.toLowerCase());
  if (good && verdict === undefined) throw new Error(`For ${path}, good is “${good}”. Write yes or no.`);
  const chosen = label.toLowerCase() === UNDECIDED ? null : label && properLabel(label);
  return { ...(label && { chosen }), ...(good && { good: verdict }) };
}

async function loadCorrections(file) {
  try {
    const lines = parseCorrections(await file.text());
    const byContent = grouped(scans, (scan) => scan.id);
    const byPath = grouped(scans, (scan) => scan.origin);
    const scanOf = ({ id, path }) => {
      const copies = (id ? byContent.get(id) : byPath.get(path)) ?? [];
      return copies.find((scan) => scan.origin === path) ?? copies.find((scan) => !scan.duplicateOf);
    };
    const found = lines.filter(scanOf);
    const changes = found.map((line) => [scanOf(line), correction(line), decisionIn(line.seen)]);
    const isLate = ([scan, wanted, known]) => {
      const now = recorded.get(scan.key);
      return Object.keys(wanted).some((field) => now[field] !== known[field] && now[field] !== wanted[field] && now[field] !== null);
    };
    const spared = changes.filter(isLate).length;
    const late = spared ? ` Decided otherwise since, and left so: ${number(spared)}.` : "";
    const fields = new Map(changes.filter((change) => !isLate(change)));
    const strangers = found.length < lines.length ? ` Not in this report: ${number(lines.length - found.length)}.` : "";
    decide([...fields.keys()], (scan) => fields.get(scan), (count) => `${counted(count, "scan")} changed.${late}${strangers}`);
  } catch (error) {
    toast(`${file.name} was not loaded. ${error.message}`);
  }
}

byId("download").onclick = downloadCorrections;
byId("load").onclick = () => byId("table").click();
byId("table").onchange = ({ target }) => loadCorrections(target.files[0]).then(() => (target.value = ""));
byId("forget").onclick = () =>
  decide(scans, (scan) => recorded.get(scan.key), (count) => `${counted(count, "change")} cleared.`);
