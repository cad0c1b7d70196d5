// Keeps the page current: asks the server for it again, and patches in what differs, so that focus,
// selection and scrolling stay as they are. Without this script every page still works.

const pageEvery = 2000, logEvery = 500, overdue = 2500; // milliseconds
const keptLogCharacters = 1 << 20;

const main = document.getElementById("main"), button = document.getElementById("live"), gone = document.getElementById("gone");
const here = document.querySelector("link[rel=canonical]").href;
const log = () => document.getElementById("log");
let paused = false;

function patch(old, next) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep")) return; // The user may be typing there.
  for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of next.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  if (old.id === "log") return extend(old, next);

  const wanted = new Set([...next.children].map((child) => child.id));
  for (const child of [...old.children]) if (child.id && !wanted.has(child.id)) child.remove();
  let at = old.firstChild;
  const drop = () => { const dropped = at; at = at.nextSibling; dropped.remove(); };
  for (const child of [...next.childNodes]) {
    while (at?.nodeType === Node.TEXT_NODE && child.nodeType !== Node.TEXT_NODE) drop();
    if (at?.nodeName === child.nodeName && at.id === child.id) {
      patch(at, child);
      at = at.nextSibling;
    } else {
      old.insertBefore(child, at);
    }
  }
  while (at) drop();
}

// extend adds to a log, and follows it unless the user has scrolled back.
function extend(log, more) {
  if (!more.firstChild) return;
  const following = log.scrollHeight - log.scrollTop - log.clientHeight < 24;
  log.append(...more.childNodes);
  for (let length = log.textContent.length; length > keptLogCharacters; log.firstChild.remove()) {
    length -= log.firstChild.textContent.length;
  }
  if (following) showEnd();
}

function showEnd() {
  log()?.scrollTo(0, log().scrollHeight);
}

// show never lets old figures pass for current ones: they fade while an answer is late, and go if none comes.
function show(state, tone) {
  button.textContent = state;
  button.className = `state ${tone}`;
  main.classList.toggle("late", state === "Waiting");
  gone.hidden = state !== "Stopped";
  main.hidden = !gone.hidden;
}

async function update() {
  const url = new URL(here), shown = log();
  if (shown) url.searchParams.set("from", shown.dataset.next);
  const late = setTimeout(() => gone.hidden && !paused && show("Waiting", "warn"), overdue);
  try {
    const reply = await fetch(url);
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (paused) return;
    const next = page.getElementById("main");
    if (!next) return show("Stopped", "bad"); // Another server has the port now.
    document.title = page.title;
    patch(main, next);
    if (log() !== shown) showEnd();
    reply.status >= 500 ? show("Retrying", "bad") : show("Live", "good");
  } catch {
    show("Stopped", "bad");
  } finally {
    clearTimeout(late);
  }
}

history.replaceState(null, "", here + location.hash); // Takes the token out of the address bar.
showEnd();
if (document.getElementById("outage")) show("Retrying", "bad");
addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input")) {
    event.preventDefault();
    search.select();
  }
});
button.addEventListener("click", () => {
  button.ariaPressed = paused = !paused;
  paused ? show("Paused", "quiet") : show("Waiting", "warn");
});

while (main.hasAttribute("data-live")) {
  button.hidden = false;
  await new Promise((resume) => setTimeout(resume, log() ? logEvery : pageEvery));
  if (document.hidden && !paused && gone.hidden) show("Waiting", "warn");
  else if (!paused) await update();
}
button.hidden = true;
