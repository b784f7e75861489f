// The queue of changes that the server has yet to confirm.
//
// A change goes into localStorage before anything else happens, and leaves it only when the server
// has stored it. So it outlasts a cut network, a restart and a closed tab. Changes are sent in
// order, and the server takes a repeat as harmless. One that it refuses, or that meets another TA's
// mark, stays here with its `problem` until the person decides.
//
// An entry is { id, url, page, tried, problem } with either `changes` to marks or a `rubric` change.

const { csrf, course, user } = document.body.dataset;
const KEY = `autograder ${course} ${user}`;
const RETRY_MS = 2000;
const TIMEOUT_MS = 20000;

export const events = new EventTarget(); // "reply", and "change" to the entries

let unstored = null; // the entries, while localStorage has no room for them
let trouble = ""; // why the last one could not be sent
let hasSaved = false;
let sending = Promise.resolve();
let timer;

export function entries() {
  return unstored ?? JSON.parse(localStorage.getItem(KEY) ?? "[]");
}

function update(change) {
  const all = change(entries());
  try {
    localStorage.setItem(KEY, JSON.stringify(all));
    unstored = null;
  } catch {
    unstored = all;
  }
  showState();
}

export function newId() {
  return crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
}

// Ask the server. An error has the `status` of its reply, if there was one.
export async function ask(url, body) {
  const reply = await fetch(url, {
    method: body ? "POST" : "GET",
    headers: { Accept: "application/json", "X-CSRF-Token": csrf },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  const content = await reply.json(); // a proxy's own error page fails here, as a cut network does
  if (!reply.ok) throw Object.assign(new Error(content.error), { status: reply.status });
  return content;
}

function isSameMark(one, other) {
  const single = one.changes?.length === 1 && other.changes?.length === 1;
  return single && one.url === other.url && one.changes[0].submission === other.changes[0].submission;
}

// Let an entry lead straight to a later one's mark.
function absorb(entry, later) {
  const [{ draft, digest }] = later.changes;
  Object.assign(entry.changes[0], { draft, digest });
}

export function add(entry, delay = 0) {
  update((all) => {
    // One that is on its way must stay as it is, since it may have been stored.
    const last = all.findLast((each) => isSameMark(each, entry));
    if (!last || !(last.problem || (!last.tried && last === all.at(-1)))) {
      return [...all, { ...entry, id: newId() }];
    }
    absorb(last, entry);
    if (!last.problem?.theirs) delete last.problem;
    return all;
  });
  sendIn(delay);
}

export function drop(id) {
  update((all) => all.filter((each) => each.id !== id));
}

// Send an entry with a problem again. After a conflict, that replaces the other TA's mark.
export function insist(id) {
  update((all) => {
    const entry = all.find((each) => each.id === id);
    if (entry?.problem?.theirs) entry.changes[0].seen = entry.problem.theirs.draft;
    delete entry?.problem;
    return all;
  });
  return send();
}

function sendIn(delay) {
  clearTimeout(timer);
  timer = setTimeout(send, delay);
}

// Send all that can be sent. The lock makes several tabs take turns.
export function send() {
  const inTurn = () => navigator.locks?.request(KEY, sendAll) ?? sendAll();
  return (sending = sending.then(inTurn, inTurn));
}

async function sendAll() {
  for (let entry; (entry = entries().find((each) => !each.problem)); ) {
    update((all) => all.map((each) => (each.id === entry.id ? { ...each, tried: true } : each)));
    try {
      const reply = await ask(entry.url, entry.rubric ?? { changes: entry.changes });
      trouble = "";
      hasSaved = true;
      replace(entry, (reply.conflicts ?? []).map((theirs) => conflict(entry, theirs)));
      events.dispatchEvent(new CustomEvent("reply", { detail: { entry, reply } }));
    } catch (error) {
      if (![400, 500].includes(error.status)) {
        trouble = error.status ? error.message : "The server cannot be reached.";
        showState();
        return sendIn(RETRY_MS);
      }
      replace(entry, [{ ...entry, problem: { error: error.message } }]);
    }
    events.dispatchEvent(new Event("change"));
  }
}

function conflict(entry, theirs) {
  const changes = entry.changes.filter((each) => each.submission === theirs.submission);
  return { ...entry, id: newId(), changes, problem: { theirs } };
}

// Put what is left of an entry in its place. Later changes to those marks wait with them.
function replace(entry, problems) {
  update((all) =>
    all.flatMap((each) => {
      if (each.id === entry.id) return problems;
      const earlier = problems.find((problem) => isSameMark(problem, each));
      if (earlier) absorb(earlier, each);
      return earlier ? [] : [each];
    }),
  );
}

function showState() {
  const all = entries();
  const status = document.getElementById("saving");
  const stuck = all.find((each) => each.problem);
  status.className = stuck || (all.length && trouble) ? "tag warning" : "aside";
  if (stuck) {
    const link = Object.assign(document.createElement("a"), { href: stuck.page, id: "decide" });
    link.textContent = "A change is not saved, and needs your decision";
    status.replaceChildren(link);
  } else if (all.length && trouble) {
    status.textContent = `Not saved yet. ${trouble} Your changes are kept in this browser.`;
  } else {
    status.textContent = all.length ? "Saving…" : hasSaved ? "Saved" : "";
  }
}

addEventListener("storage", showState);
addEventListener("online", send);
addEventListener("beforeunload", (event) => {
  if (unstored?.length) event.preventDefault();
});
showState();
send();
