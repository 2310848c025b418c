// A bar or a point tells its figures on hover. This does the same for a finger, and for the arrow keys.

const READABLE = ".bars[role=img], .chart > svg";
const readout = Object.assign(document.createElement("p"), { id: "readout", role: "status", hidden: true });
document.body.append(readout);
let readPlace = null;

const marksOf = (graph) => [...graph.querySelectorAll("i, g")];

function readOut(graph, wanted) {
  const marks = marksOf(graph);
  readPlace = Math.min(Math.max(wanted, 0), marks.length - 1);
  const mark = marks[readPlace];
  readout.textContent = mark.title ?? mark.querySelector("title").textContent;
  readout.hidden = !readout.textContent;
  const { left, width } = (mark.querySelector("rect") ?? mark).getBoundingClientRect();
  const middle = left + width / 2;
  const start = Math.max(4, Math.min(middle - readout.offsetWidth / 2, document.body.clientWidth - readout.offsetWidth - 4));
  readout.style.left = `${start}px`;
  readout.style.top = `${scrollY + graph.getBoundingClientRect().top - readout.offsetHeight - 7}px`;
  readout.style.setProperty("--pointer", `${middle - start}px`);
}

function closeReadout() {
  readout.hidden = true;
  readPlace = null;
}

// A day's bar is narrower than a finger, so sliding along picks the next.
function readAtPointer({ target, clientX }) {
  const graph = target.closest(READABLE);
  if (!graph) return closeReadout();
  const { left, width } = graph.getBoundingClientRect();
  readOut(graph, Math.floor(((clientX - left) / width) * marksOf(graph).length));
}

document.addEventListener("pointerdown", readAtPointer);
document.addEventListener("pointermove", (event) => readPlace === null || readAtPointer(event));
document.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step || !event.target.matches(READABLE)) return closeReadout();
  event.preventDefault();
  readOut(event.target, readPlace === null ? Infinity : readPlace + step);
});
