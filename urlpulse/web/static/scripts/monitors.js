// The list of monitors: search as you type.

function applyFilters() {
  const given = [...new FormData(byId("filters"))].filter(([, value]) => value);
  showInPlace(given.length ? `?${new URLSearchParams(given)}` : location.pathname);
}

let typing;
document.addEventListener("input", ({ target }) => {
  if (target.form?.id !== "filters") return;
  clearTimeout(typing);
  typing = setTimeout(applyFilters, target.id === "search" ? 250 : 0);
});

document.addEventListener("submit", (event) => {
  if (event.target.id !== "filters") return;
  event.preventDefault();
  applyFilters();
});

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && byId("search") && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    byId("search").focus();
  }
});
