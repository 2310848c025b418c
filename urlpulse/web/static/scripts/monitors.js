// The list of monitors: search as you type, and selecting rows.

function applyFilters() {
  tickRows(false);
  const given = [...new FormData(byId("filters"))].filter(([, value]) => value);
  showInPlace(given.length ? `?${new URLSearchParams(given)}` : location.pathname);
}

let typing;
document.addEventListener("input", ({ target }) => {
  if (idOf(target.form) !== "filters") return;
  clearTimeout(typing);
  typing = setTimeout(applyFilters, target.tagName === "SELECT" ? 0 : 250);
});

document.addEventListener("submit", (event) => {
  if (idOf(event.target) !== "filters") return;
  event.preventDefault();
  applyFilters();
});

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && byId("search") && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    byId("search").focus();
  }
});

const rowTicks = () => [...document.querySelectorAll("#monitors [form=bulk]")];

function tickRows(checked, all = false) {
  for (const tick of rowTicks()) tick.checked = checked;
  if (byId("tick-all")) byId("tick-all").checked = all;
  countTicks();
}

function countTicks() {
  if (!byId("bulk")) return;
  const [ticks, all] = [rowTicks(), byId("tick-all")];
  if (all?.checked) for (const tick of ticks) tick.checked = true; // rows that a refresh has brought
  const ticked = ticks.filter((tick) => tick.checked).length;
  byId("tick-page").checked = ticked === ticks.length;
  byId("tick-page").indeterminate = ticked > 0 && ticked < ticks.length;
  byId("ticked").textContent = all?.checked ? `All ${all.dataset.count} selected` : `${ticked} selected`;
}

document.addEventListener("change", ({ target }) => {
  if (target.id === "tick-page" || target.id === "tick-all") {
    tickRows(target.checked, target.checked && target.id === "tick-all");
  } else if (idOf(target.form) === "bulk") {
    if (byId("tick-all")) byId("tick-all").checked = false;
    countTicks();
  }
});

document.addEventListener("refreshed", countTicks);
countTicks();
