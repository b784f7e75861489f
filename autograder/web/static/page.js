// What every page does: it sends unsent changes, confirms some buttons, and follows a running step.

import { ask } from "./outbox.js";

for (const button of document.querySelectorAll("[data-confirm]")) {
  button.addEventListener("click", (event) => {
    if (!confirm(button.dataset.confirm)) event.preventDefault();
  });
}

const running = document.getElementById("running");

async function follow() {
  const step = await ask(running.dataset.url).catch(() => ({ running: true }));
  if (!step.running) return location.reload();
  if (step.total) {
    Object.assign(running.querySelector("progress"), { max: step.total, value: step.done });
    running.querySelector("span").textContent = `${step.done} of ${step.total}`;
  }
  setTimeout(follow, 500);
}

if (running) follow();
