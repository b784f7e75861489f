// The marking screen. It shows one answer, or one group, and edits a `draft` of the mark.
//
// For one answer, each edit goes to the outbox at once. For a group, the draft is kept in
// localStorage until the TA gives it to the ticked members. The server adds up the real score.

import * as outbox from "./outbox.js";

const $ = (id) => document.getElementById(id);
const settings = $("work").dataset;
const isChecked = "checked" in settings;
const GROUP_KEY = `autograder ${document.body.dataset.course} ${location.pathname}${location.search}`;
const BLANK = { items: [], adjustment: "", base: 0, comment: "", second_look: false, extra_credit: "" };
const NUMBER = /^[-+−]?(\d{1,6}([.,]\d*)?|[.,]\d+)$/;
const BOXES = "textarea, select, input:not([type=checkbox])";
const TYPING_MS = 300;
const RENEW_MS = 30000;
const PAUSE_MS = 600; // between two keys, after which they are no longer one run of typing
const TYPED_AHEAD = "You typed before the answer showed, so those keys did nothing. Type them again.";

let rubric = { items: [], start: 0, points: 0 };
let answer = null; // the one on show
let members = []; // of a group
let draft = BLANK;
let editedItem = null; // the id of the rubric item that is in the form
let isLoading = false;
let typedAheadAt = -Infinity; // the time of the last key that was ignored
let isDeciding = false; // from when the dialog opens until its choice is carried out
let problemShown = null;
const postponed = new Set();
const visited = [];
const undoSteps = []; // each is { changes, field }

function url(call, more = {}) {
  return `${settings.calls}/${call}?${new URLSearchParams({ question: settings.question, ...more })}`;
}

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const number = (typed) => Number(typed.replace(",", ".").replace("−", "-"));
const rounded = (points) => String(Math.round(points * 1e6) / 1e6);
const signed = (points) => (points > 0 ? "+" : points < 0 ? "−" : "") + rounded(Math.abs(points));
const say = (text) => ($("message").textContent = text);
const withNames = () => ({ names: $("names").checked ? "1" : "" });
const unsent = (call) => outbox.entries().filter((each) => each.url === url(call));

// The rubric and the draft

// The server's items, with the changes that are still on their way.
function items() {
  const byId = new Map(rubric.items.map((item) => [item.id, item]));
  for (const { rubric: change, problem } of unsent("rubric")) {
    if (problem) continue;
    if (change.action === "set") byId.set(change.id, { ...change, points: number(change.points) });
    if (change.action === "remove") byId.delete(change.id);
  }
  return [...byId.values()];
}

function scoreOf({ items: ids, adjustment, base }) {
  if (!ids.length) return adjustment ? base + number(adjustment) : null;
  const ticked = items().filter((item) => ids.includes(item.id));
  const start = isChecked ? base : rubric.start;
  const total = ticked.reduce((sum, item) => sum + item.points, start + number(adjustment));
  return Math.min(Math.max(total, 0), rubric.points);
}

function inWords(mark) {
  const score = scoreOf(mark);
  const ticked = items().filter((item) => mark.items.includes(item.id));
  return [
    score === null ? "No score" : `${rounded(score)} / ${rounded(rubric.points)}`,
    ...ticked.map((item) => `${signed(item.points)} ${item.text}`),
    mark.extra_credit && `Extra credit: ${mark.extra_credit}`,
    mark.comment && `“${mark.comment}”`,
    mark.second_look && "Flagged for a second look",
  ].filter(Boolean).join("\n");
}

// An answer's mark, with this browser's unsent changes.
function draftOf(shown) {
  const changes = unsent("save").flatMap((entry) => entry.changes);
  return changes.findLast((each) => each.submission === shown.submission)?.draft ?? shown.draft;
}

function baseOf(shown) {
  return isChecked ? (shown?.automatic ?? 0) : rubric.start;
}

function queue(changes, delay = 0) {
  const size = Number(settings.maxChanges);
  for (let start = 0; start < changes.length; start += size) {
    const some = changes.slice(start, start + size);
    outbox.add({ url: url("save"), page: `${settings.screen}#${some[0].submission}`, changes: some }, delay);
  }
}

function changeOf(shown, next) {
  const change = { submission: shown.submission, digest: shown.digest, seen: shown.draft, draft: next };
  shown.draft = next;
  return change;
}

// `field` names a box that is being typed in, whose letters are undone together.
function edit(parts, field = "") {
  if (isLoading || !(answer || members.length)) return;
  // Only a score with no items keeps the base that it was given from.
  const keepsBase = !parts.items && (draft.adjustment || draft.items.length);
  draft = { ...draft, base: keepsBase ? draft.base : baseOf(answer ?? members[0]), ...parts };
  if (settings.group) {
    localStorage.setItem(GROUP_KEY, JSON.stringify(draft));
  } else {
    const change = changeOf(answer, draft);
    const last = undoSteps.at(-1);
    if (field && last?.field === field && last.changes[0].submission === answer.submission) {
      last.changes[0] = { ...change, seen: last.changes[0].seen };
    } else {
      undoSteps.push({ changes: [change], field });
    }
    queue([change], field ? TYPING_MS : 0);
    answer.has_changed = false;
    answer.marked_by = null;
    showRemark();
  }
  showMark(field);
}

function toggle(item) {
  if (!item) return;
  const ids = draft.items;
  const next = ids.includes(item.id) ? ids.filter((id) => id !== item.id) : [...ids, item.id];
  const wasFull = !ids.length && scoreOf(draft) === rubric.points;
  if (!wasFull) return edit({ items: next });
  // A deduction comes off the full points that are on show. Any other item takes their place.
  const toFull = item.points < 0 ? rubric.points - baseOf(answer ?? members[0]) : 0;
  edit({ items: next, adjustment: toFull ? rounded(toFull) : "" });
}

function giveFullPoints() {
  edit({ items: [], adjustment: rounded(rubric.points - baseOf(answer ?? members[0])) });
}

function typeNumber(box, part) {
  const typed = box.value.trim();
  const isValid = typed === "" || NUMBER.test(typed);
  box.setAttribute("aria-invalid", String(!isValid));
  say(isValid || /^[-+−]?[.,]?$/.test(typed) ? "" : `${typed} is not a number, and is not saved.`);
  if (isValid) edit({ [part]: typed }, box.id);
  else if (draft[part] !== box.dataset.before) edit({ [part]: box.dataset.before }, box.id); // "1/2" is not 1
}

async function undo() {
  if (isLoading) return;
  const step = undoSteps.pop();
  if (!step) return say("There is nothing to undo.");
  const reversed = step.changes.map((each) => ({ ...each, seen: each.draft, draft: each.seen }));
  queue(reversed);
  if (settings.group) {
    for (const { submission, draft: earlier } of reversed) {
      members.find((each) => each.submission === submission).draft = earlier;
    }
    showMembers();
  } else if (answer?.submission === reversed[0].submission) {
    answer.draft = draft = reversed[0].draft;
    showMark();
  } else {
    await load({ submission: reversed[0].submission });
  }
  say("Undone.");
}

function changeRubric(change) {
  outbox.add({ url: url("rubric"), page: settings.screen, rubric: change });
  showItems();
}

function saveItem(event) {
  event.preventDefault();
  const points = $("item-points").value.trim();
  if (!NUMBER.test(points)) return say("Give the item's points as a number, such as +1 or -0,5.");
  changeRubric({ action: "set", id: editedItem ?? outbox.newId(), points, text: $("item-text").value });
  say("");
  closeItem();
}

function openItem(item) {
  editedItem = item?.id ?? null;
  $("item-points").value = item ? signed(item.points) : "";
  $("item-text").value = item?.text ?? "";
  $("item-save").textContent = item ? "Change" : "Add";
  $("item-remove").hidden = !item;
  if (item) say("This changes the score of everyone who has the item.");
  $("item-points").focus();
}

function closeItem() {
  openItem(null);
  $("answer-card").focus({ preventScroll: true });
}

// Showing

let itemsShown = "";

function showItems() {
  const all = items();
  if (itemsShown !== JSON.stringify(all)) { // or else the focus would be lost
    itemsShown = JSON.stringify(all);
    $("items").replaceChildren(...all.map(itemRow));
  }
  $("no-items").hidden = all.length > 0;
  if (!isChecked) $("start").value = rubric.start ? "full" : "";
  showScore();
}

function itemRow(item, index) {
  const row = $("item-template").content.cloneNode(true);
  const [button, editButton] = row.querySelectorAll("button");
  const [key, points, text] = button.children;
  key.textContent = index < 9 ? index + 1 : "";
  points.textContent = signed(item.points);
  text.textContent = item.text;
  button.dataset.id = item.id;
  button.onclick = () => toggle(item);
  editButton.ariaLabel = `Edit the item: ${item.text}`;
  editButton.onclick = () => openItem(item);
  return row;
}

function showScore() {
  const score = scoreOf(draft) ?? (answer ?? members[0])?.automatic ?? null;
  $("score").textContent = score === null ? "–" : rounded(score);
  $("out-of").textContent = `/ ${rounded(rubric.points)}`;
  for (const button of $("items").querySelectorAll(".item")) {
    button.ariaPressed = String(draft.items.includes(button.dataset.id));
  }
}

function showMark(typedIn = "") {
  const boxes = { adjustment: draft.adjustment, "extra-credit": draft.extra_credit, comment: draft.comment };
  for (const [id, value] of Object.entries(boxes)) {
    if (id === typedIn) continue;
    $(id).value = value;
    $(id).removeAttribute("aria-invalid");
  }
  $("second-look").checked = draft.second_look;
  $("mark").disabled = !(answer || members.length);
  showItems();
}

function titleOf(shown) {
  return shown.student ? `${shown.name} (${shown.student})`.replace(/^ \((.*)\)$/, "$1") : `Answer ${shown.number}`;
}

function showRemark() {
  const remarks = [];
  if (answer?.has_changed) remarks.push("The answer has changed since it was given this mark.");
  if (answer?.open_with && answer.open_with !== document.body.dataset.user) {
    remarks.push(`${answer.open_with} has this answer open.`);
  }
  if (answer && answer.marked_by !== null) remarks.push(`Marked by ${answer.marked_by || "the formgrader"}.`);
  $("remark").hidden = !remarks.length;
  $("remark").firstChild.textContent = remarks.join(" ");
  $("keep").hidden = !answer?.has_changed;
}

function showEnd({ left, ungraded }) {
  $("which").textContent = left || ungraded ? "Nothing else is free to mark" : "Everything is marked";
  const notes = [
    left && `${left} more: skipped by you, open with another TA, or flagged. Next looks again.`,
    ungraded && `${ungraded} more will be here once they are graded.`,
  ];
  $("answer").replaceChildren(...notes.filter(Boolean).map((text) => make("p", { className: "aside" }, text)));
}

// One answer

async function whileLoading(work) {
  if (isLoading) return;
  isLoading = true;
  const typedIn = document.activeElement;
  $("answer-card").focus({ preventScroll: true }); // so that nothing is typed for an unseen answer
  $("answer-card").ariaBusy = "true";
  say("");
  try {
    await outbox.send();
    await work();
  } catch (error) {
    say(error.status ? error.message : "The server cannot be reached. Try again in a moment.");
    typedIn?.focus();
  } finally {
    isLoading = false;
    $("answer-card").ariaBusy = "false";
  }
  showProblem();
}

function load(wanted, { isStepBack = false } = {}) {
  return whileLoading(async () => {
    const isUnsent = answer && draftOf({ ...answer, draft: null }) !== null;
    const after = wanted.submission ? {} : { after: answer?.submission ?? "", give_back: !isUnsent };
    const reply = await outbox.ask(url("open", withNames()), { ...wanted, ...after });
    if (isStepBack) visited.pop();
    else if (answer && answer.submission !== reply.answer?.submission) visited.push(answer.submission);
    ({ answer, rubric } = reply);
    draft = answer ? (answer.draft = draftOf(answer)) : BLANK;
    history.replaceState(null, "", answer ? `#${answer.submission}` : location.search);
    $("left").textContent = `${reply.left} of ${reply.total} left`;
    if (answer) {
      $("which").textContent = titleOf(answer);
      $("answer").innerHTML = answer.html; // the server has escaped all that a student wrote
      if (!$("answer").textContent.trim() && !$("answer").querySelector("img")) {
        $("answer").append(make("p", { className: "aside" }, "This answer is empty."));
      }
    } else {
      showEnd(reply);
    }
    scrollTo(0, 0);
    showRemark();
    showMark();
  });
}

// Keep the answer reserved, and learn of other TAs' rubric items.
async function renew() {
  if (!answer || isLoading || document.hidden) return;
  const reply = await outbox.ask(url("open"), { submission: answer.submission }).catch(() => null);
  rubric = reply?.rubric ?? rubric;
  showItems();
}

// A group

const hasMark = ({ draft: own }) => scoreOf(own) !== null;

function loadGroup() {
  return whileLoading(async () => {
    const ticks = new Map(members.map((each) => [each.submission, each.isTicked]));
    const reply = await outbox.ask(url("group", { group: settings.group, ...withNames() }), {});
    ({ members, rubric } = reply);
    for (const each of members) {
      each.draft = draftOf(each);
      each.isTicked = ticks.get(each.submission) ?? (each.has_changed || !hasMark(each));
    }
    draft = JSON.parse(localStorage.getItem(GROUP_KEY)) ?? { ...BLANK, base: baseOf(members[0]) };
    $("which").textContent = reply.title;
    $("left").textContent = `${members.length} answers. Untick any that do not belong.`;
    showMembers();
    showMark();
  });
}

// Members that look just the same are shown once.
function showMembers() {
  const variants = [...Map.groupBy(members, (each) => each.html)].sort((a, b) => b[1].length - a[1].length);
  $("answer").replaceChildren(
    ...variants.map(([html, alike]) =>
      make("section", { className: "variant" }, make("div", { className: "members" }, ...alike.map(memberBox)), make("div", { innerHTML: html })),
    ),
  );
  countTicks();
}

function memberBox(member) {
  const box = make("input", { type: "checkbox", checked: member.isTicked });
  box.onchange = () => {
    member.isTicked = box.checked;
    countTicks();
  };
  const byChecks = member.automatic ? `: ${rounded(member.automatic)} by the checks` : "";
  const score = hasMark(member) ? `: marked ${rounded(scoreOf(member.draft))}` : byChecks;
  return make("label", { className: "tag" }, box, ` ${titleOf(member)}${score}`);
}

function countTicks() {
  const count = members.filter((each) => each.isTicked).length;
  $("apply").firstChild.textContent = `Mark ${count} ${count === 1 ? "answer" : "answers"}`;
}

// A member's own comment, flag and extra credit stay. So does its score, if the draft has none.
function draftFor(member) {
  const own = member.draft;
  const base = baseOf(member);
  const isPlain = !draft.items.length && draft.adjustment; // the same score, whatever the checks gave
  const adjustment = isPlain ? rounded(scoreOf(draft) - base) : draft.adjustment;
  const comments = own.comment.includes(draft.comment) ? [own.comment] : [own.comment, draft.comment];
  return {
    ...own,
    ...(scoreOf(draft) === null ? {} : { items: draft.items, adjustment, base }),
    comment: comments.filter(Boolean).join("\n\n"),
    second_look: own.second_look || draft.second_look,
    extra_credit: draft.extra_credit || own.extra_credit,
  };
}

function markGroup() {
  const ticked = members.filter((each) => each.isTicked);
  if (isLoading || !ticked.length) return;
  const isEmpty = scoreOf(draft) === null && !(draft.comment || draft.second_look || draft.extra_credit);
  if (isEmpty) return say("First tick an item, or type an adjustment or a comment.");
  const changes = ticked.map((each) => changeOf(each, draftFor(each)));
  undoSteps.push({ changes });
  queue(changes);
  localStorage.removeItem(GROUP_KEY);
  showMembers();
  say(`Marked ${ticked.length}.`);
}

// Changes that were not saved

function showProblem() {
  const open = [...unsent("save"), ...unsent("rubric")].filter((each) => each.problem);
  const entry = open.find((each) => !postponed.has(each.id));
  // It waits while a box is typed in, or the next letters would go to the dialog.
  if (!entry || isLoading || isDeciding || document.activeElement.matches(BOXES)) return;
  const submission = entry.changes?.[0].submission;
  if (submission && !settings.group && answer?.submission !== submission && problemShown?.id !== entry.id) {
    problemShown = entry; // so that an answer that cannot be loaded is tried only once
    return load({ submission });
  }
  const { theirs, error } = entry.problem;
  const mine = entry.rubric ? `${entry.rubric.points ?? ""} ${entry.rubric.text ?? "A change to the rubric"}` : inWords(entry.changes[0].draft);
  $("problem-title").textContent = theirs ? `${theirs.marked_by || "Somebody"} has changed the mark of answer ${theirs.number}` : `Not saved. ${error}`;
  $("problem-theirs").hidden = !theirs;
  $("problem-theirs").lastChild.textContent = theirs ? inWords(theirs.draft) : "";
  $("problem-mine").lastChild.textContent = mine;
  $("problem-drop").textContent = theirs ? "Keep theirs" : "Discard it";
  $("problem-send").textContent = theirs ? "Use mine" : "Try again";
  problemShown = entry;
  isDeciding = true;
  $("problem").returnValue = "";
  $("problem").showModal();
}

async function decide() {
  const choice = $("problem").returnValue;
  const { id } = problemShown;
  isDeciding = false;
  if (choice === "drop") outbox.drop(id);
  else if (choice === "send") outbox.insist(id);
  else postponed.add(id);
  if (choice === "drop") undoSteps.length = 0; // they lead from a mark that never was
  if (choice) await reload();
  showProblem();
}

// Keys and buttons

function reload() {
  return settings.group ? loadGroup() : load({ submission: location.hash.slice(1) });
}

async function next() {
  const mistyped = document.querySelector("[aria-invalid=true]");
  if (mistyped) return mistyped.select();
  if (!settings.group) return load({});
  await outbox.send();
  location.assign(settings.nextGroup);
}

function back() {
  if (visited.length) load({ submission: visited.at(-1) }, { isStepBack: true });
}

const KEYS = {
  n: next,
  b: back,
  z: undo,
  0: giveFullPoints,
  a: () => {
    $("adjustment").focus();
    $("adjustment").select();
  },
  c: () => $("comment").focus(),
  f: () => edit({ second_look: !draft.second_look }),
  g: () => settings.group && markGroup(),
  i: () => openItem(null),
  k: () => answer?.has_changed && edit({}),
  m: () => $("model")?.toggleAttribute("open"),
  s: () => $("names").click(),
};

// Keys cannot be meant for an answer that does not show yet. The rest of that run of typing is
// ignored too, or half of a mark would be saved, and a comment's letters would act as keys.
function isTypedAhead(event) {
  if (event.key.length > 1 || event.ctrlKey || event.metaKey) return false;
  return isLoading || event.timeStamp - typedAheadAt < PAUSE_MS;
}

addEventListener("keydown", (event) => {
  if (isDeciding || event.repeat) return;
  if (isTypedAhead(event)) {
    event.preventDefault();
    typedAheadAt = event.timeStamp;
    return say(TYPED_AHEAD);
  }
  if (event.target.matches(BOXES)) {
    const isNumber = event.target.matches("#adjustment, #extra-credit");
    if (event.key === "Escape" && editedItem) closeItem();
    if (event.key === "Escape" || (event.key === "Enter" && isNumber)) $("answer-card").focus({ preventScroll: true });
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.code.match(/^Digit(\d)$/)?.[1] ?? event.key.toLowerCase(); // French keys need no Shift
  const action = /^[1-9]$/.test(key) ? () => toggle(items()[key - 1]) : KEYS[key];
  if (!action) return;
  event.preventDefault();
  action();
});

$("next").onclick = next;
$("previous").onclick = back;
$("undo").onclick = undo;
$("full").onclick = giveFullPoints;
$("keep").onclick = KEYS.k;
$("names").onchange = reload;
$("second-look").onchange = KEYS.f;
$("comment").oninput = () => edit({ comment: $("comment").value }, "comment");
for (const [box, part] of [[$("adjustment"), "adjustment"], [$("extra-credit"), "extra_credit"]]) {
  box.onfocus = () => (box.dataset.before = draft[part]);
  box.oninput = () => typeNumber(box, part);
}
$("item-form").onsubmit = saveItem;
$("item-remove").onclick = () => {
  changeRubric({ action: "remove", id: editedItem });
  say("");
  closeItem();
};
$("to-file").onclick = () => changeRubric({ action: "file" });
$("start")?.addEventListener("change", () => changeRubric({ action: "start", from_full: $("start").value === "full" }));
$("apply")?.addEventListener("click", markGroup);
$("problem").onclose = decide;
$("saving").onclick = (event) => {
  if (!event.target.href || new URL(event.target.href).search !== location.search) return;
  postponed.clear();
  showProblem();
};

outbox.events.addEventListener("reply", ({ detail: { entry, reply } }) => {
  if (entry.url !== url("rubric")) return;
  rubric = reply.rubric;
  if (reply.notice) say(reply.notice);
});
outbox.events.addEventListener("change", () => {
  showItems();
  showProblem();
});
addEventListener("focusout", () => setTimeout(showProblem));
addEventListener("hashchange", reload);
setInterval(renew, RENEW_MS);
reload();
