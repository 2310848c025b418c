// Printing a report.

if (byId("print")) {
  byId("print").hidden = false;
  byId("print").addEventListener("click", () => print());
  // A PDF keeps its links, which would tell a customer where the dashboard is.
  const links = [...byId("report").querySelectorAll("a")].map((link) => [link, link.href]);
  addEventListener("beforeprint", () => links.forEach(([link]) => link.removeAttribute("href")));
  addEventListener("afterprint", () => links.forEach(([link, address]) => (link.href = address)));
}
