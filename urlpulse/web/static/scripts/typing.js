// A page that refreshes must not leave for the login while something is typed in it.
let hasTyping = false;
document.addEventListener("input", ({ target }) => {
  hasTyping ||= target.form?.getAttribute("method") === "post";
});
