// Tells the value of any point of any chart, by pointer or by arrow keys. A chart's SVG carries
//   {scatter, series: [[label, colour]], stops: [[x, heading, [series, y, text], ...]]}
// with x and y in the SVG's own units. Listeners are on the document, so charts may come and go.
(() => {
  const add = (parent, tag, className, textContent = "") =>
    parent.appendChild(Object.assign(document.createElement(tag), { className, textContent }));

  function dataOf(plot) {
    const text = plot.querySelector("svg").dataset.readout;
    if (plot.text !== text) Object.assign(plot, { text, data: JSON.parse(text) });
    return plot.data;
  }

  function show(plot, index) {
    const { series, stops } = dataOf(plot);
    const { width, height } = plot.querySelector("svg").viewBox.baseVal;
    const readout = plot.querySelector(".readout");
    readout.replaceChildren();
    plot.index = index;
    if (!stops[index]) return;
    const [x, heading, ...points] = stops[index];
    readout.style.setProperty("--x", `${(100 * x) / width}%`);
    add(readout, "i", "cursor");
    const box = add(readout, "div", `values ${x < width / 2 ? "right" : "left"}`);
    add(box, "b", "", heading);
    for (const [number, y, text] of points) {
      const [label, colour] = series[number];
      add(readout, "i", `point colour-${colour}`).style.top = `${(100 * y) / height}%`;
      add(add(box, "p", `colour-${colour}`, `${label} `), "b", "", text);
    }
  }

  function nearest(plot, event) {
    const { scatter, stops } = dataOf(plot);
    const toSvg = plot.querySelector("svg").getScreenCTM().inverse();
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(toSvg);
    const away = stops.map(([x, , [, y]]) => Math.hypot(x - at.x, scatter ? y - at.y : 0));
    return away.reduce((best, distance, index) => (distance < away[best] ? index : best), 0);
  }

  const on = (type, act) =>
    document.addEventListener(type, (e) => e.target.matches?.(".drawing") && act(e.target, e), true);

  on("pointermove", (plot, event) => show(plot, nearest(plot, event)));
  on("pointerdown", (plot, event) => show(plot, nearest(plot, event)));
  on("pointerleave", (plot) => plot === document.activeElement || show(plot));
  on("focus", (plot) => show(plot, plot.index ?? dataOf(plot).stops.length - 1));
  on("blur", (plot) => show(plot));
  on("keydown", (plot, event) => {
    const last = dataOf(plot).stops.length - 1;
    const moves = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -last, End: last };
    if (event.key === "Escape") return show(plot);
    if (!(event.key in moves)) return;
    event.preventDefault();
    show(plot, Math.max(0, Math.min(last, (plot.index ?? last) + moves[event.key])));
  });
  document.addEventListener("redrawn", () => {
    for (const plot of document.querySelectorAll(".drawing")) {
      if (plot.index !== undefined && plot.text !== plot.querySelector("svg").dataset.readout) {
        show(plot, plot.index);
      }
    }
  });
})();
