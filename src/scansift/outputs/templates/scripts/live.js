// The source of a page that `scansift review` serves: the catalogue, through its server.

async function ask(path, body) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(path, options).catch(() => null);
  if (!response) throw new Error("scansift review has stopped. Start it again, and open the address that it prints.");
  if (!response.ok) throw new Error(await response.text());
  return response;
}
const askJson = async (path, body) => (await ask(path, body)).json();

// The server answers a change with every row that it touched, which takes in a scan's copies.
function takeIn(rows) {
  visits = null;
  const changed = rows.map(asScan).filter(({ key }) => byKey.has(key));
  for (const scan of changed) update(byKey.get(scan.key), scan);
  return changed.map(({ key }) => key);
}

let visits = null; // slow to work out, so kept until something changes
let points = null;

const source = {
  async scans() {
    visits = null;
    return (await askJson("scans")).map(asScan);
  },
  details: (scan) => askJson(`scans/${scan.key}`),
  visits: async () => (visits ??= await askJson("visits")),
  points: async () => (points ??= await askJson("points")),
  save: async (changes) => takeIn(await askJson("decisions", changes)),
  teach: () => askJson("teach", {}),

  async undo() {
    const rows = await askJson("undo", {});
    return rows ? { keys: takeIn(rows) } : { lesson: true };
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
