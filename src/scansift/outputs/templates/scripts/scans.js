// The scans, and where each stands.

const UNKNOWN = "unknown";
const STATES = ["flagged", "unknown", "review", "error", "bad", "unlisted", "decided", "ok", "skipped"];
const TO_DO = STATES.slice(0, 3);
// Any other obstacle asks for a review.
const STATE_OF_OBSTACLE = {
  marked_bad: "bad", unlisted: "unlisted", flagged: "flagged", no_scan: "skipped", unreadable: "error", unknown_class: "decided",
};
const SCREENINGS = ["flagged", "passed", "not judged", "not screened"];
const EXPORT_STATES = ["will be exported", "waiting", "passed over", "not found", "left out"];
const BLOCKING = "blocks a visit";

let scans = []; // worst first
let byKey = new Map();

// A row of the catalogue, as a scan: `label` and `status` are the model's, and `chosen` and `good`
// are what a person decided. The values are in the order of `scansift.outputs.page.page_row`.
// Only as one literal are 100,000 of these quick to make and to count.
function asScan([
  key, path, status, label, reason, closest, confidence, headerLabel, description, protocol,
  site, subject, session, duplicateOf, chosen, good, findings, screened, flagged, score, threshold,
  variantRules, seen, id, origin, formerGuess, blocks, passedOver,
]) {
  return {
    key, path, status, label, reason, closest, confidence, headerLabel, description, protocol,
    site, subject, session, duplicateOf, chosen, good, findings, screened, flagged, score, threshold,
    variantRules, seen, id, origin, formerGuess, blocks, passedOver, rank: 0, ease: 0,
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

// Applies the rules of `scansift.findings`, as `obstacle` does there. The gravest comes first.
function obstaclesOf({ findings, chosen, good }) {
  if (findings.length === 0 && chosen == null && good == null) return [];
  const made = { class: chosen != null, unknown: chosen === UNKNOWN, good: good === true, bad: good === false };
  return data.rules.filter(([code, , raisedBy, liftedBy]) =>
    (made[raisedBy] || findings.includes(code)) && !liftedBy.some((choice) => made[choice]));
}

function stateOf(scan) {
  const obstacle = obstaclesOf(scan)[0]?.[0];
  if (!obstacle) return isDecided(scan) ? "decided" : "ok";
  return obstacle === "class_in_doubt" ? scan.status : STATE_OF_OBSTACLE[obstacle] ?? "review";
}

function screeningOf({ label, screened, flagged }) {
  if (!label) return null;
  return !screened ? "not screened" : flagged == null ? "not judged" : flagged ? "flagged" : "passed";
}

function exportStateOf(scan, state = stateOf(scan)) {
  if (!scan.label) return state === "error" ? "left out" : null;
  if (TO_DO.includes(state)) return "waiting";
  if (obstaclesOf(scan).length > 0) return "left out";
  return scan.passedOver ? "passed over" : scan.findings.includes("missing") ? "not found" : "will be exported";
}

const isBlocking = (scan, state) => scan.blocks && (TO_DO.includes(state) || state === "error");

// What can be counted and filtered by. Each is given a scan and its state.
const FACETS = {
  state: (scan, state) => state,
  blocking: (scan, state) => (isBlocking(scan, state) ? BLOCKING : null),
  screening: screeningOf,
  exportState: exportStateOf,
  label: (scan) => scan.label && labelOf(scan),
};

// Scans stand in these sections, in this order. Those that need nothing go by their screening.
const SECTIONS = [
  "Blocking a visit", "To look at", "Cannot be read", "Decided", "Not in the table of subjects",
  "Passed screening", "Not judged by screening", "Not screened", "Not scans",
];
const SECTION_OF = {
  error: 2, bad: 3, decided: 3, unlisted: 4, passed: 5, "not judged": 6, "not screened": 7, skipped: 8,
};

// Among scans in one section and state, the smaller comes first.
function ease(scan) {
  if (scan.flagged || (scan.flagged === false && stateOf(scan) === "ok")) return -(scan.score / scan.threshold) || 0;
  // The surer the model is that a scan is not what its name says, the more it matters.
  const misnamed = scan.headerLabel && scan.headerLabel !== scan.label;
  return (misnamed ? -1 : 1) * (scan.confidence ?? 0);
}

function rankScans() {
  const ranks = Array.from({ length: SECTIONS.length * STATES.length }, () => []);
  for (const scan of scans) {
    const state = stateOf(scan);
    scan.rank = isBlocking(scan, state) ? 0 : TO_DO.includes(state) ? 1 : SECTION_OF[state] ?? SECTION_OF[screeningOf(scan)] ?? 3;
    scan.ease = ease(scan);
    ranks[scan.rank * STATES.length + STATES.indexOf(state)].push(scan);
  }
  scans = ranks.flatMap((equals) => equals.sort((a, b) => a.ease - b.ease || a.key - b.key));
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
  for (const facet in FACETS) {
    const value = FACETS[facet](scan, state);
    if (value) add(tally[facet], value);
  }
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

// The scans that are known stay the same objects, in the same order, and new ones come last.
async function loadScans() {
  const loaded = await source.scans();
  const [known, now] = [byKey, new Map(loaded.map((scan) => [scan.key, scan]))];
  const staying = scans.filter(({ key }) => now.has(key)).map((scan) => Object.assign(scan, now.get(scan.key), { rank: scan.rank }));
  scans = staying.concat(loaded.filter(({ key }) => !known.has(key)));
  byKey = now;
  tally = { protocols: new Map(), toDo: 0, decided: 0, chosen: 0 };
  for (const facet in FACETS) tally[facet] = new Map();
  for (const scan of staying) byKey.set(scan.key, scan);
  for (const scan of scans) addToTally(scan, 1);
}
