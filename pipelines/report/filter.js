for (const box of document.querySelectorAll("input[data-list]")) {
  box.hidden = false;
  box.addEventListener("input", () => {
    const wanted = box.value.toLowerCase();
    for (const item of document.getElementById(box.dataset.list).children) {
      item.hidden = !item.firstElementChild.textContent.toLowerCase().includes(wanted);
    }
  });
}
// In a notebook's frame, a link to a section would load the notebook itself.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    document.getElementById(link.hash.slice(1)).scrollIntoView();
  });
}
