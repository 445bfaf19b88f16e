const all = (selector, within = document) => [...within.querySelectorAll(selector)];

for (const box of all("input[data-list]")) {
  box.hidden = false;
  box.addEventListener("input", () => {
    const list = document.getElementById(box.dataset.list);
    const wanted = box.value.toLowerCase();
    const rows = [...list.children];
    for (const row of rows) row.hidden = !row.firstElementChild.textContent.toLowerCase().includes(wanted);
    list.closest(".card").querySelector(".nothing").hidden = rows.some((row) => !row.hidden);
  });
}

// While it has text, the page shows only the findings and features that match.
const search = document.getElementById("search");
search.hidden = false;
search.addEventListener("input", () => {
  const wanted = search.value.trim().toLowerCase();
  const items = all(".finding, .panel");
  for (const item of items) item.hidden = !item.firstElementChild.textContent.toLowerCase().includes(wanted);
  for (const fold of all("#findings details:not(.examples)")) {
    fold.open = Boolean(wanted);
    fold.hidden = !fold.querySelector(".finding:not([hidden])");
  }
  document.body.classList.toggle("searching", Boolean(wanted));
  const found = items.filter((item) => !item.hidden).length;
  document.getElementById("matches").textContent = !wanted ? "" : found ? `${found} found` : "No feature or finding matches that.";
});

for (const link of all("a[href^='#']")) {
  link.addEventListener("click", (event) => {
    search.value = "";
    search.dispatchEvent(new Event("input"));
    // In a notebook's frame, the link would load the notebook itself.
    if (location.protocol === "about:") {
      event.preventDefault();
      const section = document.getElementById(link.getAttribute("href").slice(1));
      section.scrollIntoView();
      section.focus();
    }
  });
}

const dialog = document.querySelector("dialog");
for (const button of all("button.picture")) {
  button.addEventListener("click", () => {
    const large = button.firstElementChild.cloneNode();
    dialog.querySelector("div").replaceChildren(large);
    dialog.querySelector("p").textContent = button.getAttribute("aria-label");
    dialog.showModal();
  });
}
dialog.addEventListener("click", (event) => event.target.closest("p") || dialog.close());

for (const button of all("button.copy")) {
  button.hidden = false;
  button.addEventListener("click", () => {
    getSelection().selectAllChildren(button.nextElementSibling);
    // A frame or a file may not use the newer clipboard.
    button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl-C";
  });
}
