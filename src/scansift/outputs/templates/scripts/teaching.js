// Teaching: what a lesson would change is shown first, and nothing changes until the person agrees.

const MOST_CHANGES_LISTED = 200;

function lessonDetails({ learnt, classes, warnings, changes, settled, unsettled }) {
  const line = ([path, before, after]) =>
    el("tr", {}, el("td", { class: "path" }, el("bdi", {}, path)), el("td", {}, before), el("td", {}, `→ ${after}`));
  return [
    el("p", {}, `It learns from ${counted(learnt, "scan")}. Of the others, ${number(changes.length)} would change class, `,
      `${number(settled)} would no longer be in doubt, and ${number(unsettled)} would come into doubt.`),
    el("ul", {}, classes.map(([label, examples, recognised]) =>
      el("li", {}, `${label}: ${counted(examples, "example")}`, recognised && `, of which ${recognised[0]} would be recognised if left out`))),
    warnings.map((text) => el("p", { class: "warning" }, text)),
    changes.length > 0 && el("table", {}, changes.slice(0, MOST_CHANGES_LISTED).map(line)),
    changes.length > MOST_CHANGES_LISTED && note(`These are the first ${MOST_CHANGES_LISTED}.`),
  ];
}

async function teach() {
  if (byId("question").open) return;
  const preview = lastTurn.then(source.previewLesson);
  if (!(await ask("Teach the model?", "Teach", preview.then(lessonDetails), "Learning from your decisions…"))) return;
  const lesson = await preview;
  saveInTurn(async () => {
    const before = new Map(scans.map((scan) => [scan.key, scan.label]));
    const { file, ...step } = await source.useLesson(lesson);
    keepStep({ ...step, name: "the teaching" });
    const keys = scans.filter((scan) => !scan.chosen && scan.label !== before.get(scan.key)).map(({ key }) => key);
    const showChanged = () => show({ ...NO_FILTERS, name: "scans", group: { name: "Changed by the teaching", keys } });
    toast(
      `Learnt from ${counted(lesson.learnt, "scan")}. The model is ${file}.`,
      keys.length > 0 && el("button", { onclick: showChanged }, `Show the ${number(keys.length)} changed`),
      undoButton(),
    );
  });
}

byId("teach").onclick = teach;
