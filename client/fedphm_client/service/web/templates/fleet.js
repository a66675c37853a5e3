// The server renders everything. This fetches the page again, as a form changes and as time
// passes, and puts in each part marked data-live that has changed.
const lost = document.getElementById("lost");
const refused = document.getElementById("refused");
const parts = (page) => [...page.querySelectorAll("[data-live]")];
const names = (page) => parts(page).map((part) => part.id).join();
const shown = new Map(parts(document).map((part) => [part.id, part.outerHTML]));
let latest, timer;

function later(address = location.href, seconds) {
  clearTimeout(timer);
  seconds ??= document.querySelector("[data-waiting]") ? 1 : 5;
  timer = setTimeout(() => refresh(address), 1000 * seconds);
}

async function refresh(address) {
  const asked = address !== location.href;
  if (document.hidden && !asked) return later();
  const mine = (latest = {});
  try {
    const response = await fetch(address, { signal: AbortSignal.timeout(30000) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (mine !== latest) return;
    lost.hidden = response.status !== 401 && response.status < 500;
    if (asked) refused.hidden = response.status !== 422;
    if (asked && !refused.hidden) {
      refused.textContent = page.querySelector("#problem .notice").textContent;
      return later();
    }
    if (lost.hidden && names(page) !== names(document)) {
      return asked ? location.assign(address) : location.reload();
    }
    for (const part of lost.hidden ? parts(page) : []) {
      if (shown.get(part.id) === part.outerHTML) continue;
      shown.set(part.id, part.outerHTML);
      document.getElementById(part.id).replaceWith(part);
    }
    if (asked) history.replaceState(null, "", address);
  } catch {
    if (mine !== latest) return;
    lost.hidden = false;
  }
  later();
}

for (const form of document.querySelectorAll("form.tools")) {
  form.querySelector(".apply").classList.add("unneeded");
  form.addEventListener("input", () => {
    if (!form.checkValidity()) return;
    const given = [...new FormData(form)].filter(([, value]) => value);
    latest = null;
    later(`${form.action}?${new URLSearchParams(given)}`, 0.25);
  });
}
later();
