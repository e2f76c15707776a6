// The scans, and where each stands.

const UNKNOWN = "unknown";
const STATES = ["flagged", "unknown", "review", "error", "bad", "unlisted", "decided", "ok", "skipped"];
const TO_DO = STATES.slice(0, 3);
// Any other obstacle asks for a review.
const STATE_OF_OBSTACLE = {
  marked_bad: "bad", unlisted: "unlisted", flagged: "flagged", no_scan: "skipped", unreadable: "error", unknown_class: "decided",
};

let scans = []; // worst first
let byKey = new Map();

// A row of the catalogue, as a scan: `label` and `status` are the model's, and `chosen` and `good`
// are what a person decided. The values are in the order of `scansift.outputs.page.page_row`.
// Only as one literal are 100,000 of these quick to make and to count.
function asScan([
  key, path, status, label, reason, closest, confidence, headerLabel, description, protocol,
  site, subject, session, duplicateOf, chosen, good, findings, screened, flagged, score, threshold,
  variantRules, seen, id, origin,
]) {
  return {
    key, path, status, label, reason, closest, confidence, headerLabel, description, protocol,
    site, subject, session, duplicateOf, chosen, good, findings, screened, flagged, score, threshold,
    variantRules, seen, id, origin, rank: 0,
  };
}

// The step of the last decision on a scan, as of the row that `seen` was written for.
const revisionOf = ({ seen }) => Number(seen?.split("/")[1] ?? 0);
const labelOf = (scan) => scan.chosen ?? scan.label;
const variantsOf = (scan) =>
  scan.variantRules.map((rule) => data.variants[rule]).filter((rule) => rule?.[1].includes(labelOf(scan))).map(([name]) => name);
const isDecided = (scan) => scan.chosen != null || scan.good != null;
const classInDoubt = (scan) =>
  !scan.chosen && scan.good !== false && (scan.status === "review" || scan.status === "unknown");
const isToDo = (scan) => TO_DO.includes(stateOf(scan));
const visitOf = (scan) => [scan.site, scan.subject, scan.session].filter(Boolean).join(" / ");
const protocolOf = (scan) => `${scan.protocol} ${scan.label} ${scan.site}`;
const titleOf = (scan) => scan.description || scan.path.split(/[\\/]/).at(-1);

// Applies the rules of `scansift.findings`, as `obstacle` does there.
function obstacleOf({ findings, chosen, good }) {
  const made = { class: chosen != null, unknown: chosen === UNKNOWN, good: good === true, bad: good === false };
  const stands = ([code, raisedBy, liftedBy]) =>
    (made[raisedBy] || findings.includes(code)) && !liftedBy.some((choice) => made[choice]);
  return data.rules.find(stands)?.[0];
}

function stateOf(scan) {
  const obstacle = obstacleOf(scan);
  if (!obstacle) return isDecided(scan) ? "decided" : "ok";
  return obstacle === "class_in_doubt" ? scan.status : STATE_OF_OBSTACLE[obstacle] ?? "review";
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
