// Sent from here, the form keeps its chosen file between the preview and applying it.
async function submitList(form, button) {
  const outcome = byId("outcome");
  const body = new FormData(form, button);
  const say = (text) =>
    outcome.replaceChildren(Object.assign(document.createElement("p"), { className: "card", textContent: text }));
  say(body.get("step") === "apply" ? "Applying the list…" : "Reading the list…");
  form.inert = true;
  try {
    const response = await fetch(form.action, { method: "POST", body, headers: { Accept: "text/html" } });
    const page = parse(await response.text());
    const answer = page.getElementById("outcome") || page.getElementById("problem");
    if (answer) outcome.replaceChildren(...answer.childNodes);
    else say(response.redirected ? "Log in again, in another tab." : `The list was refused (${response.status}).`);
  } catch {
    say("URLPulse does not answer, or the file has changed since it was chosen.");
  }
  form.inert = false;
  outcome.focus();
}

document.addEventListener("input", ({ target }) => {
  if (target.form?.id === "import") byId("outcome").replaceChildren(); // the preview was of another list
});

document.addEventListener("submit", (event) => {
  if (event.target.id !== "import") return;
  event.preventDefault();
  submitList(event.target, event.submitter);
});
