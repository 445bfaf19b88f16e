// After Back, a browser would show the choices that led away from this page.
addEventListener("pageshow", () => document.querySelector("header form")?.reset());

// Offers the classes of the chosen feature.
for (const feature of document.querySelectorAll("select[name=feature]")) {
  const offer = () => feature.form.value.setAttribute("list", feature.selectedOptions[0]?.dataset.list ?? "");
  feature.addEventListener("change", offer);
  offer();
}

async function problemOf(answer) {
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  return page.querySelector("[role=alert]")?.textContent ?? "The search failed.";
}

// Asks for one slice of a search after another. The address then gets what was found.
async function search(box) {
  const [bar, words, stop] = box.children;
  const address = new URL(location);
  const found = box.dataset.found.split(".").filter(Boolean);
  let step = { at: box.dataset.at, share: bar.value, is_over: false };
  let isStopped = false;
  stop.hidden = false;
  stop.addEventListener("click", () => (isStopped = true));
  while (!isStopped && !step.is_over && found.length < box.dataset.size) {
    address.searchParams.set("at", step.at);
    const answer = await fetch(`/search${address.search}&most=${box.dataset.size - found.length}`).catch(() => null);
    if (!answer?.ok) {
      words.textContent = answer ? await problemOf(answer) : "The viewer does not answer.";
      stop.hidden = true;
      return;
    }
    step = await answer.json();
    found.push(...step.found);
    bar.value = step.share;
    words.textContent = `Searching: ${step.at.toLocaleString("en")} records looked at, ${found.length} found`;
  }
  const state = { found: found.join("."), at: step.at, done: Math.floor(1000 * step.share), over: +step.is_over, stop: 1 };
  for (const [name, value] of Object.entries(state)) address.searchParams.set(name, value);
  location.replace(address);
}
const box = document.getElementById("search");
if (box?.dataset.goesOn) search(box);
