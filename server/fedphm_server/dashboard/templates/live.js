// The server renders everything; this only puts each changed section in its place.
const loadedFrom = document.currentScript.dataset.instance;
const events = new EventSource("events");
const show = (id, shown) => (document.getElementById(id).hidden = !shown);

events.onmessage = (message) => {
  const { instance, sections, ended } = JSON.parse(message.data);
  if (instance !== loadedFrom) return location.reload();
  for (const [id, html] of Object.entries(sections)) {
    document.getElementById(id).innerHTML = html;
  }
  show("lost", false);
  show("over", ended);
  if (ended) events.close();
};
events.onerror = () => show("lost", true);
