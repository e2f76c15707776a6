// The source of a page that `scansift review` serves: the catalogue, through its server.

async function ask(path, body) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(path, options).catch(() => null);
  if (!response) throw new Error("scansift review has stopped. Start it again, and open the address that it prints.");
  if (!response.ok) throw new Error(await response.text());
  return response;
}
const askJson = async (path, body) => (await ask(path, body)).json();

const WATCH_MS = 1500;
const STEPS_KEY = `scansift:steps:${location.pathname}`;
const steps = tabStorage.get(STEPS_KEY) ?? []; // this tab's own, which alone it may undo
let lastStep = 0; // the rows are up to date with it
let visits = null; // slow to work out, so kept until something changes
let points = null;

function keepStep(step) {
  if (step) steps.push(step);
  tabStorage.set(STEPS_KEY, steps);
}

// Takes in what has changed in any tab or command, and gives the keys of the scans decided on.
async function catchUp() {
  const { step, rows } = await askJson(`changes/${lastStep}`);
  if (step === lastStep) return [];
  if (!rows) {
    await loadScans();
    keepPlace();
    returnToPlace();
    return [];
  }
  lastStep = step;
  visits = null;
  const changed = rows.map(asScan).filter(({ key }) => byKey.has(key));
  for (const scan of changed) update(byKey.get(scan.key), scan);
  return changed.map(({ key }) => key);
}

// New scans move the cards, so they wait until no dialog is open. Large results are watched less often.
async function watch() {
  const began = performance.now();
  const news = await askJson(`changes/${lastStep}`).catch(() => null);
  if (news?.step > lastStep && (news.rows || !document.querySelector("dialog[open]"))) await inTurn(catchUp);
  setTimeout(watch, Math.max(WATCH_MS, 20 * (performance.now() - began)));
}

const source = {
  async scans() {
    const isFirst = tally === undefined;
    const { step, rows } = await askJson("scans");
    [lastStep, visits, points] = [step, null, null];
    if (isFirst) setTimeout(watch, WATCH_MS);
    return rows.map(asScan);
  },
  details: (scan) => askJson(`scans/${scan.key}`),
  visits: async () => (visits ??= await askJson("visits")),
  points: async () => (points ??= await askJson("points")),

  // Gives the number of scans that somebody else had decided on in the meantime.
  async save(changes) {
    const seen = changes.map(([key, fields]) => [key, { ...fields, revision: revisionOf(byKey.get(key)) }]);
    const { step, conflicts } = await askJson("decisions", seen);
    keepStep(step);
    await catchUp();
    return conflicts;
  },

  async teach() {
    const lesson = await askJson("teach", {});
    keepStep(lesson.step);
    await catchUp();
    return lesson;
  },

  async undo() {
    const step = steps.pop();
    keepStep(null);
    if (!step) return { keys: [] };
    const { lesson } = await askJson(`undo/${step}`, {});
    return { lesson, keys: await catchUp() };
  },

  async stack(scan) {
    const read = async (plane, slice, volume) => {
      const query = new URLSearchParams({ plane, slice, volume });
      return new Float32Array(await (await ask(`scans/${scan.key}/slice?${query}`)).arrayBuffer());
    };
    return { ...(await askJson(`scans/${scan.key}/stack`)), read };
  },

  keeping: () => "Each decision is saved as you make it.",
};
