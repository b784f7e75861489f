// Exchanges the token in a link for a cookie, and takes it out of the address bar.

async function logIn() {
  const token = location.hash.slice(1);
  if (!token) return;
  history.replaceState(null, "", location.pathname);
  const reply = await fetch(location.pathname, {
    method: "POST",
    headers: { Accept: "application/json" },
    body: new URLSearchParams({ token }),
  });
  if (reply.ok) location.replace("./");
  else document.getElementById("message").textContent = (await reply.json()).error;
}

addEventListener("hashchange", logIn);
logIn();
