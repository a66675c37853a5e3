// The server renders everything; this only brings the page into line with what it sends.
const { token: loadedAs, page } = document.currentScript.dataset;
const SILENCE = 8000; // ms without the event that comes every second, before the page says so
let heard = new Date();
let silence;

// Changes only what differs, so that selected text, focus and a chart's readout stay.
function patch(shown, fresh) {
  const wanted = [...fresh.childNodes];
  wanted.forEach((node, index) => {
    const old = shown.childNodes[index];
    if (!old) shown.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (!node.attributes) old.data === node.data || (old.data = node.data);
    else if (!(old.matches(".readout") && node.matches(".readout"))) {
      for (const name of old.getAttributeNames()) node.hasAttribute(name) || old.removeAttribute(name);
      for (const { name, value } of node.attributes) {
        if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      }
      patch(old, node);
    }
  });
  while (shown.childNodes.length > wanted.length) shown.lastChild.remove();
}

// Points the links at copies in the browser, since the server is about to go.
function keep(files) {
  for (const link of document.querySelectorAll(".files a")) {
    const content = files[link.getAttribute("href")];
    if (!content) continue;
    const bytes = Uint8Array.from(atob(content), (character) => character.charCodeAt(0));
    const type = link.download ? "application/octet-stream" : "text/html";
    link.href = URL.createObjectURL(new Blob([bytes], { type }));
  }
}

function tell(state) {
  document.body.dataset.server = state;
  document.getElementById("heard").textContent = heard.toLocaleTimeString();
  document.getElementById("lost").hidden = state !== "lost";
  document.getElementById("over").hidden = state !== "over";
  clearTimeout(silence);
  if (state === "live") silence = setTimeout(tell, SILENCE, "lost");
}

function listen() {
  const events = new EventSource(`events?page=${page}`);
  events.onmessage = (message) => {
    const { token, sections, closing, files } = JSON.parse(message.data);
    if (token !== loadedAs) return location.reload();
    for (const [id, innerHTML] of Object.entries(sections)) {
      patch(document.getElementById(id), Object.assign(document.createElement("div"), { innerHTML }));
    }
    document.dispatchEvent(new Event("redrawn"));
    heard = new Date();
    tell(closing ? "over" : "live");
    if (closing) keep(files);
    // A run that was stopped may be resumed, but a finished one has nothing more to say.
    if (closing && document.querySelector("#stage[data-stage=finished]")) events.close();
  };
  events.onerror = () => {
    // The browser would not try again after a proxy's error page.
    events.close();
    if (document.body.dataset.server !== "over") tell("lost");
    setTimeout(listen, 2000);
  };
}

tell("live");
listen();
