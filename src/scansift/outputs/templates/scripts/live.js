// The source of a page that `scansift review` serves: the catalogue, through its server.

let isStopped = false;

async function request(path, body) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(path, options).catch(() => null);
  const stopped = "scansift review has stopped. Start it again, and open the address that it prints.";
  isStopped = !response;
  if (!response) throw Object.assign(new Error(stopped), { isUnsent: true });
  if (!response.ok) throw new Error(await response.text());
  return response;
}
const requestJson = async (path, body) => (await request(path, body)).json();

const WATCH_MS = 1500;
const ownRevisions = new Set(); // the steps that this tab made, and so has seen
let version = 0; // the rows are up to date with it
let visits = null;
let points = null;

const fits = ({ rows, count }) => rows && count === scans.length && rows.every(([key]) => byKey.has(key));

// Takes in what has changed in any tab or command. No card moves until the person asks for that.
async function catchUp() {
  const news = await requestJson(`changes/${version}`);
  if (!fits(news)) return loadScans().then(() => (byId("resort").hidden = false));
  if (news.version === version) return;
  [version, visits] = [news.version, null];
  for (const scan of news.rows.map(asScan)) {
    const known = byKey.get(scan.key);
    if (screeningOf(scan) !== screeningOf(known) || (scan.blocks && !known.blocks && isToDo(known))) byId("resort").hidden = false;
    update(known, scan);
  }
}

// Large results are watched less often.
async function watch() {
  const began = performance.now();
  const news = await requestJson(`changes/${version}`).catch(() => null);
  if (news && (!fits(news) || news.version !== version)) await inTurn(catchUp);
  else drawWorkLeft();
  setTimeout(watch, Math.max(WATCH_MS, 20 * (performance.now() - began)));
}

async function post(path, body = {}) {
  const answer = await requestJson(path, body);
  ownRevisions.add(answer.step);
  // It is saved even if this fails, and the next watch catches up.
  await catchUp().catch(() => null);
  return answer;
}

async function saveChanges(changes, seenOf) {
  const sent = changes.map(([key, fields]) => [key, { ...fields, revision: seenOf(key) }]);
  const { step, conflicts } = await post("decisions", sent);
  const made = changes.filter(([key]) => revisionOf(byKey.get(key) ?? {}) === step);
  return { step: step && { step, changes: made }, late: conflicts };
}

const source = {
  async scans() {
    const isFirst = tally === undefined;
    const news = await requestJson("scans");
    [version, visits, points] = [news.version, null, null];
    if (isFirst) setTimeout(watch, WATCH_MS);
    return news.rows.map(asScan);
  },
  details: (scan) => requestJson(`scans/${scan.key}`),
  visits: async () => (visits ??= await requestJson("visits")),
  points: async () => (points ??= await requestJson("points")),

  // Gives the step, and the number of scans that somebody else had decided on in the meantime.
  save: (changes, seen) =>
    saveChanges(changes, (key) => {
      const now = revisionOf(byKey.get(key));
      return ownRevisions.has(now) ? now : seen.get(key);
    }),

  previewLesson: () => requestJson("lessons", {}),
  async useLesson({ lesson }) {
    return { ...(await post(`lessons/${lesson}`)), lesson };
  },

  async undo({ step }) {
    return { undoneAt: (await post(`undo/${step}`)).step };
  },
  async redo({ lesson, changes, undoneAt }) {
    if (lesson) return source.useLesson({ lesson });
    const isOwn = (revision) => ownRevisions.has(revision) && revision > undoneAt;
    const seenOf = (key) => [revisionOf(byKey.get(key) ?? {})].find(isOwn) ?? undoneAt;
    const { step } = await saveChanges(changes, seenOf);
    if (!step) throw new Error("It has been decided elsewhere since.");
    return step;
  },

  async stack(scan) {
    const read = async (plane, slice, volume) => {
      const query = new URLSearchParams({ plane, slice, volume });
      return new Float32Array(await (await request(`scans/${scan.key}/slice?${query}`)).arrayBuffer());
    };
    return { ...(await requestJson(`scans/${scan.key}/stack`)), read };
  },

  keeping: () => (waiting > 0 ? "Saving…" : isStopped ? "scansift review has stopped." : "All decisions are saved."),
};
