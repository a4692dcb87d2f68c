// The network as agents and arrows. Each agent is a button, so that the keyboard reaches it.

const MOST_ARROWS = 200;

class Graph {
  constructor(state) {
    const { run } = (this.state = state);
    this.isRound = run.places.every(([x, y]) => Math.abs(Math.hypot(x, y) - 1) < 0.01 || !(x || y));
    this.nodes = run.names.map((_, agent) => {
      const point = () => state.set({ pointed: agent }), leave = () => state.set({ pointed: null });
      const node = element("button", { className: "node", onclick: () => state.toggleAgent(agent) });
      node.classList.toggle("hostile", run.hostile.has(agent));
      node.onpointerenter = node.onfocus = point;
      node.onpointerleave = node.onblur = leave;
      return node;
    });
    this.labels = run.names.map((name) => element("bdi", { className: "name", ariaHidden: "true" }, name));
    byId("nodes").append(...this.nodes, ...this.labels);
  }

  arrange(width, height) {
    const { places, names } = this.state.run;
    const margin = names.some((name) => name.length > 4) && names.length > 16 ? 72 : 46;
    const scale = Math.min(width, height) / 2 - margin;
    this.centre = [width / 2, height / 2];
    this.points = places.map(([x, y]) => [width / 2 + scale * x, height / 2 + scale * y]);
    const gaps = this.points.flatMap((a, i) => this.points.slice(0, i).map((b) => Math.hypot(a[0] - b[0], a[1] - b[1])));
    this.radius = clamp(0.38 * Math.min(...gaps), 3, names.length > 16 ? 12 : 18);
    this.points.forEach(([x, y], agent) => {
      const size = `${2 * this.radius}px`;
      Object.assign(this.nodes[agent].style, { left: `${x}px`, top: `${y}px`, width: size, height: size });
      this.placeLabel(agent, margin);
    });
  }

  // Outside a circle, and along its radius if there are many. Otherwise at the agent's lower right.
  placeLabel(agent, margin) {
    const [x, y] = this.state.run.places[agent], isCrowded = this.nodes.length > 16;
    const [dx, dy] = this.isRound && (x || y) ? [x, y] : [0.7, 0.7], reach = this.radius + 5;
    const turn = Math.atan2(dy, dx) + (dx < 0 ? Math.PI : 0), isRadial = this.isRound && isCrowded;
    const beside = `translate(${50 * dx - 50}%, ${50 * dy - 50}%)`;
    const toEdge = this.centre[0] - Math.abs(this.points[agent][0] - this.centre[0]);
    Object.assign(this.labels[agent].style, {
      left: `${this.points[agent][0] + reach * dx}px`,
      top: `${this.points[agent][1] + reach * dy}px`,
      maxWidth: `${Math.min(isCrowded ? margin : 160, toEdge) - reach}px`,
      fontSize: isCrowded ? "10px" : "13px",
      transformOrigin: "0 0",
      transform: isRadial ? `rotate(${turn}rad) translate(${dx < 0 ? -100 : 0}%, -50%)` : beside,
    });
  }

  draw() {
    const { state } = this, { run, time } = state, { context, width, height } = freshContext(byId("canvas"));
    if (this.width !== width) this.arrange((this.width = width), height);
    const links = run.linksAt(time).sort(byTrouble), focus = state.pointed ?? state.agent;
    const own = links.filter((link) => link.from === focus || link.to === focus);
    const thickest = clamp(24 / Math.sqrt(links.length), 0.8, 4), isSparse = links.length <= MOST_ARROWS;
    for (const link of links) {
      const trouble = link.down ? 1 : (link.loss ?? 0);
      const strength = clamp(6 / Math.sqrt(links.length) + trouble / 2, 0.08, 1);
      context.globalAlpha = focus === null ? strength : 0.3 * strength;
      this.drawLink(context, link, thickest, isSparse);
    }
    context.globalAlpha = 1;
    for (const link of own) this.drawLink(context, link, Math.max(thickest, own.length > 40 ? 1 : 2), true);
    this.nodes.forEach((node, agent) => {
      node.style.background = run.colour(agent, state);
      node.classList.toggle("away", run.isAway(agent, time));
      node.setAttribute("aria-pressed", agent === state.agent);
      node.setAttribute("aria-label", `${run.names[agent]}: ${run.facts(agent, time)}`);
    });
    if (state.pointed === null) showTip(0, 0);
    else showTip(...this.points[focus], isolated(run.names[focus]), `: ${run.facts(focus, time)}`);
  }

  // It bends to its right, which parts the two directions. On a crowded circle it also bends inwards,
  // so that even a link between neighbours can be seen.
  control([ax, ay], [bx, by]) {
    const [x, y] = [(ax + bx) / 2, (ay + by) / 2], [cx, cy] = this.centre, length = Math.hypot(bx - ax, by - ay);
    const aside = clamp(0.06 * length, 7, 22) / length;
    const inwards = this.isRound && this.nodes.length > 16 ? clamp(length / 420, 0.17, 0.5) : 0;
    return [x - aside * (by - ay) + inwards * (cx - x), y + aside * (bx - ax) + inwards * (cy - y)];
  }

  drawLink(context, link, thickest, hasArrow) {
    const from = this.points[link.from], to = this.points[link.to], control = this.control(from, to);
    const angle = Math.atan2(to[1] - control[1], to[0] - control[0]), head = Math.min(3 + 2 * thickest, this.radius);
    const back = (length, turn = 0) => [
      to[0] - this.radius * Math.cos(angle) - length * Math.cos(angle + turn),
      to[1] - this.radius * Math.sin(angle) - length * Math.sin(angle + turn),
    ];
    context.strokeStyle = context.fillStyle = linkColour(link);
    context.lineWidth = thickest * (0.2 + (0.8 * link.traffic) / (this.state.run.mostTraffic || 1));
    context.setLineDash(link.down ? [6, 4] : []);
    context.beginPath();
    context.moveTo(...from);
    context.quadraticCurveTo(...control, ...back(hasArrow ? 0.8 * head : 0));
    context.stroke();
    if (!hasArrow) return;
    context.beginPath();
    for (const corner of [back(0), back(1.2 * head, 0.45), back(1.2 * head, -0.45)]) context.lineTo(...corner);
    context.fill();
  }
}
