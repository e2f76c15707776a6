// The scans, and where each stands.

const UNKNOWN = "unknown";
const STATES = ["flagged", "unknown", "review", "error", "bad", "decided", "ok", "skipped"];
const TO_DO = STATES.slice(0, 3);

let scans = []; // worst first
let byKey = new Map();

// A row of the catalogue, as a scan: `label` and `status` are the model's, and `chosen` and `good`
// are what a person decided.
function asScan(values) {
  const row = {};
  data.columns.forEach((name, at) => (row[name] = values[at]));
  const isOverruled = row.reviewed || row.flagged || row.conflict;
  row.key = row.number;
  row.chosen = row.reviewed ? row.label : null;
  row.good = row.good === null ? null : Boolean(row.good);
  row.label = row.guessed_label;
  if (isOverruled) row.status = row.guessed_status;
  return row;
}

const labelOf = (scan) => scan.chosen ?? scan.label;
const isDecided = (scan) => scan.chosen != null || scan.good != null;
const classInDoubt = (scan) =>
  !scan.chosen && scan.good !== false && (scan.status === "review" || scan.status === "unknown");
const isToDo = (scan) => TO_DO.includes(stateOf(scan));
const visitOf = (scan) => [scan.site, scan.subject, scan.session].filter(Boolean).join(" / ");
const protocolOf = (scan) => `${scan.protocol} ${scan.label} ${scan.site}`;
const titleOf = (scan) => scan.description || scan.path.split(/[\\/]/).at(-1);

function stateOf(scan) {
  if (scan.good === false) return "bad";
  if (scan.flagged && scan.good == null) return "flagged";
  if (scan.conflict && scan.label) return "review"; // no class settles whose scan it is
  return isDecided(scan) && !classInDoubt(scan) ? "decided" : scan.status;
}

// Among scans in one state, the smaller comes first.
function ease(scan) {
  if (scan.flagged) return -(scan.score / scan.threshold) || 0;
  // The surer the model is that a scan is not what its name says, the more it matters.
  const misnamed = scan.header_label && scan.header_label !== scan.label;
  return (misnamed ? -1 : 1) * (scan.confidence ?? 0);
}

function rankScans() {
  for (const scan of scans) scan.rank = STATES.indexOf(stateOf(scan));
  scans.sort((a, b) => a.rank - b.rank || ease(a) - ease(b) || a.key - b.key);
}

async function loadScans() {
  scans = await source.scans();
  byKey = new Map();
  for (const scan of scans) byKey.set(scan.key, scan);
  takeTally();
}

// Counted afresh after every decision, in one pass.
let tally;
function takeTally() {
  tally = { states: new Map(), labels: new Map(), protocols: new Map(), toDo: 0, decided: 0 };
  const count = (counts, name) => counts.set(name, (counts.get(name) ?? 0) + 1);
  for (const scan of scans) {
    const state = stateOf(scan);
    count(tally.states, state);
    if (scan.label) count(tally.labels, labelOf(scan));
    if (scan.protocol && classInDoubt(scan)) count(tally.protocols, protocolOf(scan));
    if (TO_DO.includes(state)) tally.toDo += 1;
    else if (isDecided(scan)) tally.decided += 1;
  }
}
