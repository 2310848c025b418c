// A report's button for printing.

if (byId("print")) {
  byId("print").hidden = false;
  byId("print").addEventListener("click", () => print());
}
