// Deciding, teaching and undoing. A change is [key, fields]: new values of `chosen`, `good` or both.

let lastTurn = Promise.resolve();

// Keys come faster than saves, so each waits its turn, and sees what the one before it did.
function inTurn(work) {
  lastTurn = lastTurn
    .then(work)
    .catch((error) => toast(`Nothing was changed. ${error.message}`))
    .then(refresh);
  return lastTurn;
}

const undoButton = () => el("button", { onclick: undo }, "Undo");

// `fieldsOf` gives a scan's change. `news` is told how many scans were changed.
function decide(targets, fieldsOf, news) {
  inTurn(async () => {
    const differs = ([scan, fields]) =>
      Object.entries(fields).some(([name, value]) => value !== scan[name]);
    const changes = targets.filter((scan) => scan.label).map((scan) => [scan, fieldsOf(scan)]).filter(differs);
    const late = changes.length > 0 ? await source.save(changes.map(([scan, fields]) => [scan.key, fields])) : 0;
    const conflict = late > 0 && `${counted(late, "scan")} had been decided elsewhere, and stayed so.`;
    const saved = changes.length - late;
    toast([(saved > 0 || !conflict) && news?.(saved), conflict].filter(Boolean).join(" ") || null, saved > 0 && undoButton());
  });
}

const setClass = (scan) =>
  pickClass(titleOf(scan), labelOf(scan), (chosen) => decide([scan], () => ({ chosen })));
// A second press takes back a confirmation, but never a correction.
const toggleConfirmed = (scan) =>
  decide([scan], () => ({ chosen: scan.chosen === scan.label ? null : labelOf(scan) }));
const toggleGood = (scan, good) => decide([scan], () => ({ good: scan.good === good ? null : good }));
const clear = (targets, news) => decide(targets, () => ({ chosen: null, good: null }), news);

// Deciding on many at once never replaces a class that a person chose.
function decideAll(targets, labelFor, done) {
  const kept = targets.filter((scan) => scan.chosen).length;
  const others = kept ? ` Left as already decided: ${number(kept)}.` : "";
  const fieldsOf = (scan) => ({ chosen: scan.chosen ?? labelFor(scan) });
  decide(targets, fieldsOf, (count) => `${counted(count, "scan")} ${done}.${others}`);
}
const confirmAll = (targets) => decideAll(targets, (scan) => scan.label, "confirmed");
const labelAll = (targets) =>
  pickClass("All the undecided scans shown", null, (label) =>
    decideAll(targets, () => label, `labelled ${label}`),
  );

function teach() {
  inTurn(async () => {
    const before = tally.toDo;
    toast("Learning from your decisions, and judging the rest again…");
    const { learnt, file } = await source.teach();
    const change = `To look at: ${number(before)} before, ${number(tally.toDo)} now.`;
    toast(`Learnt from ${counted(learnt, "scan")}. ${change} The model is ${file}.`, undoButton());
  });
}

function undo() {
  inTurn(async () => {
    const { lesson, keys } = await source.undo();
    if (!lesson && keys.length === 0) return toast("This tab has nothing to undo.");
    const what = lesson ? "the teaching" : keys.length === 1 ? byKey.get(keys[0])?.path : counted(keys.length, "scan");
    toast(`Undone: ${what}.`);
  });
}
