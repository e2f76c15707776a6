// Send what is dropped or chosen, and show its report. An upload is a list of [path, File].

const byId = (id) => document.getElementById(id);
const number = (count) => Math.round(count).toLocaleString("en");
const MB = 2 ** 20;
const NO_SERVER = "The upload failed. Is the server running?";

let latest = new AbortController();
let awaitingToken = [];

// `share` is how much is done: null if that is not known, and left out if nothing is under way.
function say(text, share) {
  byId("status").textContent = text;
  byId("progress").hidden = share === undefined;
  if (share == null) byId("progress").removeAttribute("value");
  else byId("progress").value = share;
}

async function filesUnder(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise(entry.file.bind(entry))]];
  const reader = entry.createReader();
  const found = [];
  // A folder is listed in batches, the last of which is empty.
  for (let batch; (batch = await new Promise(reader.readEntries.bind(reader))).length; ) {
    found.push(...(await Promise.all(batch.map(filesUnder))));
  }
  return found.flat();
}

async function dropped({ items }) {
  const found = [...items].filter((item) => item.kind === "file").map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? filesUnder(entry) : [[item.getAsFile().name, item.getAsFile()]];
  });
  return (await Promise.all(found)).flat();
}

// A browser reports a refusal that comes in mid-upload as a lost connection, so look ahead.
function checkLimits(files) {
  const { maxMb, maxFiles } = byId("drop").dataset;
  const size = files.reduce((sum, [, file]) => sum + file.size, 0) / MB;
  if (files.length === 0) throw new Error("There are no files in that.");
  if (files.length > maxFiles) throw new Error(`That is over ${number(maxFiles)} files. Zip them first.`);
  if (size > maxMb) throw new Error(`That is ${number(size)} MB, and this server takes ${number(maxMb)} MB.`);
}

async function checkToken(files) {
  if (!byId("token")) return;
  const asked = fetch("model", { headers: { Authorization: bearer() } });
  if ((await asked.catch(() => Promise.reject(new Error(NO_SERVER)))).ok) return;
  awaitingToken = files;
  byId("token").focus();
  byId("token").select();
  const fault = byId("token").value ? "That is not the token." : "This server needs a token.";
  throw new Error(`${fault} Ask whoever runs the server for it, type it above, and press Enter.`);
}

// A header holds bytes, one to a character.
const bearer = () =>
  `Bearer ${String.fromCharCode(...new TextEncoder().encode(byId("token").value.trim()))}`;

// Unlike fetch, XMLHttpRequest tells how much has been sent.
function upload(files, signal) {
  const body = new FormData();
  for (const [path, file] of files) body.append("tree", file, path);
  const request = new XMLHttpRequest();
  request.open("POST", "report");
  if (byId("token")) request.setRequestHeader("Authorization", bearer());
  request.upload.onprogress = ({ loaded, total }) =>
    say(`Sent ${number((100 * loaded) / total)}% of ${(total / MB).toFixed(1)} MB…`, loaded / total);
  request.upload.onload = () => say("Reading the scans…", null);
  signal.onabort = () => request.abort();
  return new Promise((resolve, reject) => {
    request.onerror = () => reject(new Error(NO_SERVER));
    request.onload = () => resolve(request);
    request.send(body);
  });
}

function refusal(request) {
  const isOurs = request.getResponseHeader("Content-Type") === "application/json";
  return isOurs ? JSON.parse(request.response).detail : `The server failed (${request.status}).`;
}

// Each report gets a new frame: Chromium leaves one that was hidden and refilled without height.
function showReport(html) {
  const frame = Object.assign(document.createElement("iframe"), { id: "report", title: "Report" });
  frame.srcdoc = html;
  frame.onload = () => takeDrops(frame.contentDocument);
  byId("result").replaceChildren(frame);
  frame.scrollIntoView({ block: "nearest" });
}

async function send(found) {
  // An earlier upload's report must not appear as this one's.
  latest.abort();
  const { signal } = (latest = new AbortController());
  say("Listing the files…", null);
  awaitingToken = [];
  try {
    const files = await found;
    byId("result").replaceChildren();
    checkLimits(files);
    await checkToken(files);
    signal.throwIfAborted();
    const request = await upload(files, signal);
    if (request.status !== 200) throw new Error(refusal(request));
    say("");
    showReport(request.response);
  } catch (error) {
    if (!signal.aborted) say(error.message);
  }
}

function takeDrops(page) {
  const highlight = (on) => byId("drop").classList.toggle("over", on);
  page.ondragleave = () => highlight(false);
  page.ondragover = (event) => {
    event.preventDefault();
    highlight(true);
  };
  page.ondrop = (event) => {
    event.preventDefault();
    highlight(false);
    if (event.dataTransfer.types.includes("Files")) send(dropped(event.dataTransfer));
  };
}

takeDrops(document);
byId("files").onchange = byId("folder").onchange = ({ target }) => {
  send([...target.files].map((file) => [file.webkitRelativePath || file.name, file]));
  target.value = "";
};
byId("login")?.addEventListener("submit", (event) => {
  event.preventDefault();
  if (awaitingToken.length) send(awaitingToken);
  else say("Now drop some scans here, or choose them.");
});
