// The source of report.html, which holds its scans. Changes made in it stay in the browser until
// they are downloaded.

const stored = (id) => JSON.parse(byId(id)?.textContent ?? "{}");
const held = stored("copy-rows").map(asScan);
const markKey = (scan) => `scansift:2:${scan.id && !scan.duplicateOf ? scan.id : `${scan.id} ${scan.origin}`}`;
const decisionOf = ({ chosen, good }) => ({ chosen, good });
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const recorded = new Map(held.map((scan) => [scan.key, decisionOf(scan)]));
const isChangedHere = (scan) => !same(decisionOf(scan), recorded.get(scan.key));
let marksAreKept = true;
let visits, points;

const sent = new Map(); // by key, the decisions that the last download handed over

function storeMark(scan) {
  const mark = { was: recorded.get(scan.key), now: decisionOf(scan), revision: revisionOf(scan), sent: sent.get(scan.key) };
  return (marksAreKept = browserStorage.set(markKey(scan), isChangedHere(scan) || mark.sent ? mark : null));
}

// The first release kept {label, good} under a scan's path.
function adoptOldMark(scan) {
  const key = `scansift:1:${scan.origin}`;
  const old = browserStorage.get(key);
  if (!old || isDecided(scan) || revisionOf(scan)) return;
  Object.assign(scan, { chosen: old.label ?? null, good: old.good ?? null });
  if (storeMark(scan)) browserStorage.set(key, null);
}

// Once the results record a later decision on a scan, only its changes that were never handed over
// stay, and only where they replace nothing new. Release 0.2.0 kept no revision.
function restoreMarks() {
  for (const scan of held) {
    const was = recorded.get(scan.key);
    const mark = browserStorage.get(markKey(scan));
    const isCurrent = mark && (mark.revision ?? (isDecided(was) ? revisionOf(scan) : 0)) === revisionOf(scan);
    for (const field of ["chosen", "good"]) {
      const isUnsent = mark?.revision !== undefined && mark.now[field] !== (mark.sent ?? mark.was)[field];
      scan[field] = mark?.was[field] === was[field] && (isCurrent || isUnsent) ? mark.now[field] : was[field];
    }
    sent.set(scan.key, isCurrent ? mark.sent : undefined);
    adoptOldMark(scan);
  }
}

function apply(changes) {
  for (const [key, fields] of changes) storeMark(update(byKey.get(key), fields));
}

// Another tab of this copy may have decided on a scan since.
async function replaceAll(expected, wanted) {
  const stands = ([key, fields]) => Object.entries(fields).every(([name, value]) => byKey.get(key)[name] === value);
  if (!expected.every(stands)) throw new Error("One of its scans has been decided on elsewhere since.");
  apply(wanted);
}

const source = {
  async scans() {
    restoreMarks();
    return held;
  },
  details: async (scan) => stored(`scan-${scan.key}`),
  visits: async () => (visits ??= stored("copy-visits")),
  points: async () => (points ??= stored("copy-points")),

  async save(changes) {
    const earlier = ([key, fields]) => [key, Object.fromEntries(Object.keys(fields).map((name) => [name, byKey.get(key)[name]]))];
    const before = changes.map(earlier);
    apply(changes);
    return { step: { before, changes } };
  },
  undo: ({ before, changes }) => replaceAll(changes, before),
  redo: ({ before, changes }) => replaceAll(before, changes),

  stack: () => Promise.reject(new Error("This copy holds a few slices. scansift review shows every slice and volume.")),

  keeping() {
    const changed = scans.filter(isChangedHere);
    const count = changed.filter((scan) => !same(decisionOf(scan), sent.get(scan.key))).length;
    if (count) return `${counted(count, "change")} only in this ${marksAreKept ? "browser" : "tab"}: download to keep.`;
    return changed.length > 0 ? `${counted(changed.length, "change")} downloaded.` : "";
  },
};

window.onstorage = () => inTurn(loadScans);
