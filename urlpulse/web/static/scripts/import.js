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
    const answer = page.getElementById("outcome");
    const problem = page.querySelector("#problem p")?.textContent ?? `The list was refused (${response.status}).`;
    if (answer) outcome.replaceChildren(...answer.childNodes);
    else if (response.status !== 401) say(`${problem} What you entered is kept.`);
    else {
      const login = Object.assign(document.createElement("a"), { href: "login", target: "_blank" });
      login.textContent = "Log in again in a new tab";
      say("Your login has ended, so nothing was changed. What you entered is kept. ");
      outcome.firstChild.append(login, ", then press Preview.");
    }
  } catch {
    say("URLPulse does not answer, or the file has changed since it was chosen.");
  }
  form.inert = false;
  outcome.focus();
}

document.addEventListener("input", ({ target }) => {
  if (idOf(target.form) === "import") byId("outcome").replaceChildren(); // the preview was of another list
});

document.addEventListener("submit", (event) => {
  if (idOf(event.target) !== "import") return;
  event.preventDefault();
  submitList(event.target, event.submitter);
});
