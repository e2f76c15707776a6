// Deciding, undoing and redoing. A change is [key, fields]: new values of `chosen`, `good` or both.

// This tab's own steps, which alone it may undo. Each is what `source` needs to undo or repeat it.
const STEPS_KEY = `scansift:history:${data.live ? location.pathname : data.name}`;
const steps = tabStorage.get(STEPS_KEY) ?? { done: [], undone: [] };
let lastTurn = Promise.resolve();
let waiting = 0;

// Keys come faster than saves, so each waits its turn, and sees what the one before it did.
function inTurn(work) {
  lastTurn = lastTurn
    .then(work)
    .catch((error) => toast(`Nothing was changed. ${error.message}`))
    .then(refresh);
  return lastTurn;
}

// The page says that it is saving, and asks before it closes, until the work is done.
function saveInTurn(work) {
  waiting++;
  drawWorkLeft();
  return inTurn(() => work().finally(() => {
    waiting--;
    tabStorage.set(STEPS_KEY, steps);
  }));
}
window.onbeforeunload = (event) => void (waiting > 0 && event.preventDefault());

function keepStep(step) {
  steps.done.push(step);
  steps.undone = [];
}

const undoButton = () => el("button", { onclick: undo }, "Undo");

// `fieldsOf` gives a scan's change. `news` is told how many scans were changed.
function decide(targets, fieldsOf, news) {
  // What the person saw is what stood when they pressed the key, and what this tab has done since.
  const seen = new Map(targets.map((scan) => [scan.key, revisionOf(scan)]));
  saveInTurn(async () => {
    const differs = ([scan, fields]) =>
      Object.entries(fields).some(([name, value]) => value !== scan[name]);
    const now = targets.map((scan) => byKey.get(scan.key)).filter((scan) => scan?.label);
    const changes = now.map((scan) => [scan, fieldsOf(scan)]).filter(differs).map(([scan, fields]) => [scan.key, fields]);
    const { step, late = 0 } = changes.length > 0 ? await source.save(changes, seen) : {};
    const conflict = late > 0 && `${counted(late, "scan")} had been decided elsewhere, and stayed so.`;
    const saved = changes.length - late;
    if (step) keepStep({ ...step, name: saved === 1 && late === 0 ? byKey.get(changes[0][0]).path : counted(saved, "scan") });
    toast([(saved > 0 || !conflict) && news?.(saved), conflict].filter(Boolean).join(" ") || null, saved > 0 && undoButton());
  });
}

// No key takes back what it did, so that pressing it twice does no harm. `clear` does that.
const setClass = (scan) =>
  pickClass(titleOf(scan), labelOf(scan), (chosen) => decide([scan], () => ({ chosen })));
const confirmClass = (scan) => decide([scan], (now) => ({ chosen: labelOf(now) }));
const mark = (scan, good) => decide([scan], () => ({ good }));
const clear = (scan) => decide([scan], () => ({ chosen: null, good: null }));

// Deciding on many at once never replaces a class that a person chose.
const undecidedAmong = (targets) => targets.filter((scan) => scan.label && !scan.chosen);

function decideAll(targets, labelFor, done) {
  const kept = targets.filter((scan) => scan.chosen).length;
  const others = kept ? ` Left as already decided: ${number(kept)}.` : "";
  const fieldsOf = (scan) => ({ chosen: scan.chosen ?? labelFor(scan) });
  decide(targets, fieldsOf, (count) => `${counted(count, "scan")} ${done}.${others}`);
}

async function confirmAll(targets) {
  const open = undecidedAmong(targets);
  const labels = [...grouped(open, labelOf)].map(([label, own]) => `${number(own.length)} ${label}`);
  const unseen = open.filter((scan) => !cardOf(scan)).length;
  const details = [el("p", {}, `${labels.join(", ")}.`), unseen > 0 && el("p", { class: "warning" }, `Not on this page: ${number(unseen)}.`)];
  if (await ask(`Confirm the class of ${counted(open.length, "scan")}?`, "Confirm", details)) {
    decideAll(targets, (scan) => scan.label, "confirmed");
  }
}

const labelAll = (targets) =>
  pickClass(`All ${counted(undecidedAmong(targets).length, "undecided scan")} of this filter`, null, (label) =>
    decideAll(targets, () => label, `labelled ${label}`),
  );

// A step that is refused can never be taken, so it is dropped. One that did not get through is kept.
function retrace(from, to, verb, done, take) {
  saveInTurn(async () => {
    const step = steps[from].at(-1);
    if (!step) return toast(`This tab has nothing to ${verb}.`);
    const taken = await take(step).catch((error) => {
      if (!error.isUnsent) steps[from].pop();
      throw error;
    });
    steps[to].push({ ...steps[from].pop(), ...taken });
    toast(`${done}: ${step.name}.`, verb === "undo" ? el("button", { onclick: redo }, "Redo") : undoButton());
  });
}
const undo = () => retrace("done", "undone", "undo", "Undone", source.undo);
const redo = () => retrace("undone", "done", "redo", "Redone", source.redo);
