// Collects files, posts them to the server that this page came from, and shows its report in place.
const form = document.querySelector("form");
const byId = (id) => document.getElementById(id);
const chosen = []; // each has a name and a file
let request = null;

/** As in the report: a name must not be able to hide or reorder its own characters. */
function visible(text) {
  return text.replace(/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu, (hidden) => {
    const point = hidden.codePointAt(0);
    const [prefix, width] = point < 0x100 ? ["x", 2] : point < 0x10000 ? ["u", 4] : ["U", 8];
    return `\\${prefix}${point.toString(16).padStart(width, "0")}`;
  });
}

/** A verdict must never stay in view beside inputs that it is not about. */
function forget() {
  request?.abort();
  byId("result").replaceChildren();
  byId("progress").textContent = "";
  byId("refusal").hidden = byId("save").hidden = true;
  URL.revokeObjectURL(byId("save").href);
  startReport();
}

function refuse(message) {
  forget();
  byId("refusal").querySelector("p").textContent = visible(message[0].toUpperCase() + message.slice(1));
  byId("refusal").hidden = false;
}

function listFiles() {
  forget();
  const items = chosen.map(({ name, file }, index) => {
    const remove = make("button", "", "×");
    remove.type = "button";
    remove.setAttribute("aria-label", `Remove ${visible(name)}`);
    remove.addEventListener("click", () => {
      chosen.splice(index, 1);
      listFiles();
      byId("choose").focus();
    });
    const size = make("span", "quiet small whole", `${number(Math.ceil(file.size / 1024))} KiB`);
    return make("li", "", make("code", "", quoted(visible(name))), size, remove);
  });
  byId("files").replaceChildren(...items);
}

/** Two files of one name are both kept: the one that was dropped could be the failure. */
function add(files) {
  chosen.push(...files);
  listFiles();
}

const named = (files) => [...files].map((file) => ({ name: file.name, file }));

/** The files under a dropped entry, with their paths, which some formats take facts from. */
async function filesOf(entry) {
  if (entry.isFile) return [{ name: entry.fullPath.slice(1), file: await new Promise(entry.file.bind(entry)) }];
  const [reader, found] = [entry.createReader(), []];
  for (let batch; (batch = await new Promise(reader.readEntries.bind(reader))).length; ) {
    for (const child of batch) {
      if (![".git", ".DS_Store"].includes(child.name)) found.push(...(await filesOf(child)));
    }
  }
  return found.sort((a, b) => (a.name < b.name ? -1 : 1));
}

function collect() {
  const [body, query] = [new FormData(), new URLSearchParams()];
  for (const { name, file } of chosen) body.append("file", file, name);
  if (byId("pasted").value.trim()) body.append("file", new Blob([byId("pasted").value]), "<pasted>");
  for (const [name, value] of new FormData(form)) {
    if (!(value instanceof File)) value && query.append(name, value);
    else if (value.name) body.append(name, value);
  }
  return { body, query };
}

async function verify() {
  const { body, query } = collect();
  const size = [...body.values()].reduce((sum, file) => sum + file.size, 0);
  const most = Number(form.dataset.maxBytes);
  if (!body.has("file")) return refuse("choose a file, or paste a receipt, first");
  if (size > most) return refuse(`the files have ${number(size)} bytes, and this server takes ${number(most)}`);
  forget();
  const { signal } = (request = new AbortController());
  byId("progress").textContent = "Checking…";
  try {
    const headers = byId("token") ? { Authorization: `Bearer ${byId("token").value.trim()}` } : {};
    const reply = await fetch(`v1/report?${query}`, { method: "POST", body, headers, signal });
    const text = await reply.text();
    if (reply.headers.get("content-type")?.startsWith("application/json")) refuse(JSON.parse(text).message);
    else show(text, reply.status);
  } catch (error) {
    if (!signal.aborted) refuse(`the server did not answer, or a file changed after it was chosen (${error.message})`);
  }
}

function show(page, status) {
  const inert = document.createElement("template");
  inert.innerHTML = page; // the server's own page, in which all evidence is escaped
  const report = inert.content.getElementById("report");
  if (!report) return refuse(`the answer, with status ${status}, is not a report`);
  byId("result").replaceChildren(report);
  startReport();
  byId("progress").textContent = "";
  byId("save").href = URL.createObjectURL(new Blob([page], { type: "text/html" }));
  byId("save").hidden = false;
  report.querySelector("h1").focus({ preventScroll: true });
  report.querySelector("h1").scrollIntoView();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  verify();
});
form.addEventListener("input", forget);
form.addEventListener("reset", () => {
  if (byId("token")) byId("token").defaultValue = byId("token").value; // so that clearing keeps it
  chosen.length = 0;
  listFiles();
});
byId("choose").addEventListener("click", () => byId("picker").click());
byId("picker").addEventListener("change", ({ target }) => {
  add(named(target.files));
  target.value = "";
});
addEventListener("paste", (event) => {
  if (!event.clipboardData.files.length) return;
  event.preventDefault();
  add(named(event.clipboardData.files));
});
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  form.classList.add("dragging");
});
addEventListener("dragleave", () => form.classList.remove("dragging"));
addEventListener("drop", async (event) => {
  form.classList.remove("dragging");
  if (!event.dataTransfer.files.length || event.target.matches?.("input[type=file]")) return;
  event.preventDefault();
  const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  try {
    add(entries.length ? (await Promise.all(entries.map(filesOf))).flat() : named(event.dataTransfer.files));
  } catch (error) {
    refuse(`what was dropped could not all be read, so none of it was added (${error.message})`);
  }
});
