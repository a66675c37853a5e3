// The server renders everything; this only puts each changed section in its place.
const events = new EventSource("events");
const show = (id, shown) => (document.getElementById(id).hidden = !shown);

events.onmessage = (message) => {
  const { sections, ended } = JSON.parse(message.data);
  for (const [id, html] of Object.entries(sections)) {
    document.getElementById(id).innerHTML = html;
  }
  show("lost", false);
  show("over", ended);
  if (ended) events.close();
};
events.onerror = () => show("lost", true);
