// What was entered in a form is not lost to a refresh, and not sent twice.

// A page that refreshes must not leave for the login while something is typed in it.
let hasTyping = false;
document.addEventListener("input", ({ target }) => {
  hasTyping ||= target.form?.getAttribute("method") === "post";
});

// A form that is half filled in stays, even if the fresh page has none: a colleague may have been quicker.
function keepingTyping(change) {
  const isTyped = (field) => field.value !== field.defaultValue;
  const forms = [...document.querySelectorAll("main form[method=post]")];
  const typed = forms.filter((form) => [...form.querySelectorAll("input, textarea")].some(isTyped));
  const places = typed.map((form) => [form, idOf(form.parentElement)]);
  change();
  for (const [form, parent] of places.filter(([form]) => !form.isConnected)) {
    byId(idOf(form))?.remove();
    (byId(parent) ?? byId("main")).firstElementChild.after(form);
  }
}

// On a slow link the button is pressed again while the answer is on its way.
const LONGEST_ANSWER_MS = 30000; // the user may have stopped the page from loading
const underWay = new Set();
addEventListener("pageshow", () => underWay.clear());
addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
  const sent = `${form.getAttribute("action")} ${new URLSearchParams(new FormData(form, event.submitter))}`;
  if (underWay.has(sent)) return event.preventDefault();
  underWay.add(sent);
  setTimeout(() => underWay.delete(sent), LONGEST_ANSWER_MS);
  // A refresh that meets the end of the login reloads, and would take the place of the form's answer.
  latest++;
  refreshIn(TIMEOUT_MS);
});

// If this page answers a form, Back and Reload then ask for a page, and do not send the form again.
// One that keeps a form for later has nothing else to keep it by.
if (!document.querySelector("form.kept, [name=kept]")) history.replaceState(null, "");
