// A test can take many seconds. Say so meanwhile, and let a second tap page nobody twice.
const LONGEST_TEST_MS = 30000;

document.addEventListener("submit", (event) => {
  const text = event.target.dataset.takesTime;
  if (!text) return;
  if (document.querySelector(".under-way")) return event.preventDefault();
  const note = Object.assign(document.createElement("div"), { id: "done", className: "under-way", role: "status", textContent: text });
  document.body.append(note);
  setTimeout(() => note.remove(), LONGEST_TEST_MS); // if the user has stopped the page from loading
});
