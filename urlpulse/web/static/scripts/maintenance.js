// Planning maintenance: the viewer's zone, and the next starts as the form is filled in.

let latestStarts = 0;

async function showStarts() {
  const form = byId("plan");
  const asked = new URLSearchParams(new FormData(form));
  for (const name of ["monitors", "linked", "tags", "note"]) asked.delete(name);
  const attempt = ++latestStarts;
  let lines = ["The next starts cannot be shown just now."];
  try {
    const response = await fetch(`${form.dataset.starts}?${asked}`, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (response.ok && !response.redirected) lines = parse(await response.text()).body.childNodes;
  } catch {
    // The refresh says that URLPulse is away.
  }
  if (attempt !== latestStarts) return;
  // A refresh leaves what is in a shadow root alone.
  (byId("starts").shadowRoot ?? byId("starts").attachShadow({ mode: "open" })).replaceChildren(...lines);
}

document.addEventListener("DOMContentLoaded", () => {
  if (!byId("plan")) return;
  const zones = byId("timezone");
  const isChosen = zones.selectedIndex > 0 || zones.querySelector("[selected]");
  if (!isChosen && [...zones].some(({ value }) => value === viewerZone)) zones.value = viewerZone;

  const update = () => byId("when").value !== "now" && showStarts();
  byId("plan").addEventListener("input", ({ target }) => target.matches("#monitors, #tags, #note") || update());
  addEventListener("pageshow", update); // by then, a browser has put back what was typed
});
