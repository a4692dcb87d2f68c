// What the graph and the matrix share: the colours of links, the tooltip and the legend.

function linkColour(link) {
  return link.down ? OUTAGE : shade(LOSS_SHADES, link.loss ?? 0);
}

// Links in trouble are drawn last, on top.
const byTrouble = (a, b) => a.down - b.down || (a.loss ?? 0) - (b.loss ?? 0);

function linkFacts(link) {
  const loss = link.loss === null ? [] : [`${percent(link.loss)} lost`];
  return [`${bytes(link.traffic)} a round`, ...loss, ...(link.down ? ["outage"] : [])].join(", ");
}

// Without `parts` it hides. It opens towards the middle of the stage.
function showTip(x, y, ...parts) {
  const tip = byId("tip"), { clientWidth: width, clientHeight: height } = byId("stage");
  tip.hidden = !parts.length;
  tip.replaceChildren(...parts);
  tip.style.left = `${x < width / 2 ? x + 16 : x - 16 - tip.offsetWidth}px`;
  tip.style.top = `${y < height / 2 ? y + 16 : y - 16 - tip.offsetHeight}px`;
}

function ramp(title, low, colours, high) {
  const bar = element("span", { className: colours ? "ramp" : "ramp wedge" });
  if (colours) bar.style.background = `linear-gradient(to right, ${colours})`;
  return element("span", {}, element("b", {}, title), " ", low, bar, high);
}

function swatch(words, style, className = "") {
  return element("span", {}, element("span", { className: `swatch ${className}`, style }), words);
}

function drawLegend({ run, measure, time, view }) {
  const colours = (shades) => shades.map((parts) => `rgb(${parts})`);
  const shades = colours(measure.moreIsBetter ? [...AGENT_SHADES].reverse() : AGENT_SHADES);
  const isVoid = measure.high >= measure.voidFrom, title = measure.title + (measure.logarithmic ? " (log)" : "");
  const items = [ramp(title, measure.say(measure.low), shades, isVoid ? "1" : measure.say(measure.high))];
  if (isVoid) items.push(swatch("no guarantee", `background: ${VOID}; border-radius: 50%`));
  if (run.hostile.size) items.push(swatch("hostile", `background: ${INK}`));
  if (run.links.length) {
    const faded = view === "matrix" ? ["#7d829640", "#7d8296"] : null;
    items.push(ramp("traffic", "0", faded, `${bytes(run.mostTraffic)} a round`));
  }
  if (run.loss.some((row) => row.some(Boolean))) {
    const span = run.spans[run.spanAt(time)];
    const rounds = span ? ` in ${spanWords(...span)}` : "";
    items.push(ramp("loss", "0", colours(LOSS_SHADES), `100%${rounds}`));
  }
  if (run.outages.length) {
    if (view === "matrix") items.push(swatch("outage", `background: ${OUTAGE}`), swatch("away", `background: ${AWAY}`));
    else items.push(swatch("outage", "", "down"), swatch("away", "", "away"));
  }
  byId("legend").replaceChildren(...items);
}
