// The scans, and where each stands.

const UNKNOWN = "unknown";
const STATES = ["flagged", "unknown", "review", "error", "bad", "decided", "ok", "skipped"];
const TO_DO = STATES.slice(0, 3);

let scans = []; // worst first
let byKey = new Map();

// A row of the catalogue, as a scan: `label` and `status` are the model's, and `chosen` and `good`
// are what a person decided. The columns are in the order of `scansift.outputs.page.COLUMNS`.
// Only as one literal are 100,000 of these quick to make and to count.
function asScan([
  key, path, status, label, guessedStatus, guessedLabel, reason, closest,
  confidence, headerLabel, description, protocol, site, subject, session,
  conflict, duplicateOf, reviewed, good, screened, flagged, score, threshold, id, origin,
]) {
  return {
    key, id, path, origin, description, protocol, site, subject, session, conflict, duplicateOf,
    reason, closest, confidence, headerLabel, screened, flagged, score, threshold,
    label: guessedLabel,
    status: reviewed || flagged || conflict ? guessedStatus : status,
    chosen: reviewed ? label : null,
    good: good === null ? null : Boolean(good),
    rank: 0,
  };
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
  const misnamed = scan.headerLabel && scan.headerLabel !== scan.label;
  return (misnamed ? -1 : 1) * (scan.confidence ?? 0);
}

function rankScans() {
  const ranks = STATES.map(() => []);
  for (const scan of scans) {
    scan.rank = STATES.indexOf(stateOf(scan));
    ranks[scan.rank].push(scan);
  }
  scans = [].concat(...ranks.map((equals) => equals.sort((a, b) => ease(a) - ease(b) || a.key - b.key)));
}

// The counts follow each change, so that a key takes as long among 100,000 scans as among ten.
let tally;

function addToTally(scan, step) {
  const add = (counts, name) => {
    const total = (counts.get(name) ?? 0) + step;
    if (total) counts.set(name, total);
    else counts.delete(name);
  };
  const state = stateOf(scan);
  add(tally.states, state);
  if (scan.label) add(tally.labels, labelOf(scan));
  if (scan.protocol && classInDoubt(scan)) add(tally.protocols, protocolOf(scan));
  if (scan.chosen) tally.chosen += step;
  if (TO_DO.includes(state)) tally.toDo += step;
  else if (isDecided(scan)) tally.decided += step;
}

function update(scan, fields) {
  addToTally(scan, -1);
  addToTally(Object.assign(scan, fields, { rank: scan.rank }), 1);
  return scan;
}

async function loadScans() {
  scans = await source.scans();
  byKey = new Map();
  tally = { states: new Map(), labels: new Map(), protocols: new Map(), toDo: 0, decided: 0, chosen: 0 };
  for (const scan of scans) {
    byKey.set(scan.key, scan);
    addToTally(scan, 1);
  }
}
