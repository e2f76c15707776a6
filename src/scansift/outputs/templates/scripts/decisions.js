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

// The classes that a dialog shows, once this tab's own steps are saved. Other tabs go on meanwhile.
const classOf = ({ label, chosen }) => String([label, chosen]);
const classesShown = (targets) => lastTurn.then(() => new Map(targets.map((scan) => [scan.key, classOf(scan)])));

// `fieldsOf` gives a scan's change. `news` is told how many scans were changed. A scan is spared if
// its class is no longer the one `shown`.
function decide(targets, fieldsOf, news, shown) {
  // What the person saw is what stood when they pressed the key, and what this tab has done since.
  const seen = new Map(targets.map((scan) => [scan.key, revisionOf(scan)]));
  saveInTurn(async () => {
    const classes = await shown;
    const differs = (scan) => Object.entries(fieldsOf(scan)).some(([name, value]) => value !== scan[name]);
    const due = targets.filter((scan) => scan.label && byKey.has(scan.key) && differs(scan));
    const changes = due.filter((scan) => !classes || classes.get(scan.key) === classOf(scan)).map((scan) => [scan.key, fieldsOf(scan)]);
    const { step, late = 0 } = changes.length > 0 ? await source.save(changes, seen) : {};
    const saved = changes.length - late;
    const conflict = saved < due.length && `${counted(due.length - saved, "scan")} had changed elsewhere, and stayed so.`;
    if (step) keepStep({ ...step, name: due.length === 1 ? due[0].path : counted(saved, "scan") });
    toast([(saved > 0 || !conflict) && news?.(saved), conflict].filter(Boolean).join(" ") || null, saved > 0 && undoButton());
  });
}

// No key takes back what it did, so that pressing it twice does no harm. `clear` does that.
const confirmClass = (scan) => decide([scan], (now) => ({ chosen: labelOf(now) }));
const mark = (scan, good) => decide([scan], () => ({ good }));
const clear = (scan) => decide([scan], () => ({ chosen: null, good: null }));

function setClass(scan) {
  const shown = classesShown([scan]);
  pickClass(titleOf(scan), labelOf(scan), (chosen) => decide([scan], () => ({ chosen }), null, shown));
}

// Deciding on many at once asks first, and never replaces a class that a person chose.
const undecidedAmong = (targets) => targets.filter((scan) => scan.label && !scan.chosen);

// Gives them all one class, or with none confirms each one's own.
async function decideAll(targets, label) {
  const open = undecidedAmong(targets);
  const [shown, count] = [classesShown(open), counted(open.length, "scan")];
  const labels = [...grouped(open, labelOf)].map(([each, own]) => `${number(own.length)} ${each}`);
  const unseen = open.filter((scan) => !cardOf(scan)).length;
  const details = [
    el("p", {}, `${label ? "They are now " : ""}${labels.join(", ")}.`),
    unseen > 0 && el("p", { class: "warning" }, `Not on this page: ${number(unseen)}.`),
  ];
  const [heading, action] = label ? [`Label ${count} ${label}?`, "Label"] : [`Confirm the class of ${count}?`, "Confirm"];
  if (!(await ask(heading, action, details))) return;
  const kept = targets.filter((scan) => scan.chosen).length;
  const news = (saved) =>
    `${counted(saved, "scan")} ${label ? `labelled ${label}` : "confirmed"}.${kept ? ` Left as already decided: ${number(kept)}.` : ""}`;
  decide(open, (scan) => ({ chosen: scan.chosen ?? label ?? scan.label }), news, shown);
}

const labelAll = (targets) =>
  pickClass(`All ${counted(undecidedAmong(targets).length, "undecided scan")} of this filter`, null, (label) => decideAll(targets, label));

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
