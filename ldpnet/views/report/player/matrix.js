// The network as a tile for each agent, beside a matrix with senders in rows and receivers in columns.

const MARGIN = { left: 44, top: 44, between: 16, edge: 10 };
const FEWEST_ROWS_SHOWN = 16;

class Matrix {
  constructor(state) {
    const { run } = (this.state = state), canvas = byId("canvas");
    this.blocks = run.blockOf(run.names.length - 1) + 1;
    this.linkOf = new Map(run.links.map(([from, to], link) => [from * this.blocks + to, link]));
    this.showAll();
    const whenShown = (act) => (event) => state.view === "matrix" && act(event.offsetX, event.offsetY, event);
    canvas.onpointermove = whenShown((x, y) => this.point(x, y));
    canvas.onpointerleave = () => showTip(0, 0);
    canvas.onclick = whenShown((x, y) => this.click(x, y));
  }

  // The `window` is the square of blocks that is shown.
  showAll() {
    this.window = { row: 0, column: 0, size: this.blocks };
  }

  arrange(width, height) {
    const agents = this.state.run.names.length, room = height - MARGIN.top - MARGIN.edge;
    const across = width - MARGIN.left - MARGIN.between - MARGIN.edge;
    this.side = this.state.run.links.length ? Math.min(room, 0.7 * across) : 0;
    this.tilesLeft = this.side ? MARGIN.left + this.side + MARGIN.between : MARGIN.edge;
    const tilesWidth = width - this.tilesLeft - MARGIN.edge, tilesHeight = this.side || room;
    this.columns = Math.ceil(Math.sqrt((agents * tilesWidth) / tilesHeight));
    this.tile = Math.min(tilesWidth / this.columns, tilesHeight / Math.ceil(agents / this.columns));
  }

  draw() {
    const { context, width, height } = freshContext(byId("canvas"));
    this.arrange(width, height);
    this.links = this.state.run.linksAt(this.state.time);
    this.drawTiles(context);
    if (!this.side) return;
    this.drawAxes(context);
    this.drawCells(context);
  }

  drawTiles(context) {
    const { state, tile, columns } = this, { run } = state;
    const corner = (agent) => [this.tilesLeft + tile * (agent % columns), MARGIN.top + tile * Math.floor(agent / columns)];
    context.fillStyle = FAINT;
    context.fillText(`agents, ${columns} in a row`, this.tilesLeft, 14);
    Object.assign(context, { strokeStyle: "#9a9aac", lineWidth: 0.5 });
    for (const agent of run.names.keys()) {
      context.fillStyle = run.isAway(agent, state.time) ? AWAY : run.colour(agent, state);
      context.fillRect(...corner(agent), tile, tile);
      if (tile > 6) context.strokeRect(...corner(agent), tile, tile);
    }
    if (state.agent === null) return;
    for (const [strokeStyle, lineWidth] of [["#fff", 5], [CHOSEN, 2]]) {
      Object.assign(context, { strokeStyle, lineWidth });
      context.strokeRect(...corner(state.agent).map((place) => place - 2), tile + 4, tile + 4);
    }
  }

  drawAxes(context) {
    const { row, column, size } = this.window, { run } = this.state, step = this.side / size;
    const label = (block) => [...run.names[block * run.block]].slice(-6).join("");
    const hint = size < this.blocks ? "click to see all" : "click to enlarge";
    context.fillStyle = FAINT;
    context.fillText(`sender ↓   receiver →${this.blocks > FEWEST_ROWS_SHOWN ? `   (${hint})` : ""}`, MARGIN.left, 14);
    for (let place = 0; place < size; place += Math.ceil(size / 8)) {
      context.textAlign = "center";
      context.fillText(label(column + place), MARGIN.left + (place + 0.5) * step, MARGIN.top - 9, 40);
      context.textAlign = "right";
      context.fillText(label(row + place), MARGIN.left - 4, MARGIN.top + (place + 0.5) * step, 38);
    }
  }

  drawCells(context) {
    const { row, column, size } = this.window, { run, agent } = this.state, { side } = this;
    const step = side / size, dot = step > 5 ? step - 1 : Math.max(step, 1.5);
    context.translate(MARGIN.left, MARGIN.top);
    context.fillStyle = "#fff";
    context.fillRect(0, 0, side, side);
    Object.assign(context, { strokeStyle: UNKNOWN, lineWidth: 1 });
    context.beginPath();
    context.rect(-1, -1, side + 2, side + 2);
    context.stroke();
    context.clip();
    for (const link of [...this.links].sort(byTrouble)) {
      context.globalAlpha = link.down ? 1 : 0.25 + (0.75 * link.traffic) / (run.mostTraffic || 1);
      context.fillStyle = linkColour(link);
      context.fillRect((link.to - column) * step, (link.from - row) * step, dot, dot);
    }
    if (agent === null) return;
    Object.assign(context, { globalAlpha: 0.3, fillStyle: CHOSEN });
    context.fillRect(0, (run.blockOf(agent) - row) * step, side, dot);
    context.fillRect((run.blockOf(agent) - column) * step, 0, dot, side);
  }

  agentAt(x, y) {
    const column = Math.floor((x - this.tilesLeft) / this.tile), row = Math.floor((y - MARGIN.top) / this.tile);
    const agent = row * this.columns + column;
    return column >= 0 && column < this.columns && agent >= 0 && agent < this.state.run.names.length ? agent : null;
  }

  cellAt(x, y) {
    const { row, column, size } = this.window;
    const [across, down] = [x - MARGIN.left, y - MARGIN.top].map((place) => Math.floor((place * size) / this.side));
    return [across, down].every((place) => place >= 0 && place < size) ? [row + down, column + across] : null;
  }

  point(x, y) {
    const { run, time } = this.state, agent = this.agentAt(x, y), cell = this.cellAt(x, y);
    byId("canvas").style.cursor = agent !== null || cell ? "pointer" : "";
    if (agent !== null) return showTip(x, y, isolated(run.names[agent]), `: ${run.facts(agent, time)}`);
    if (!cell) return showTip(x, y);
    const link = this.links[this.linkOf.get(cell[0] * this.blocks + cell[1])];
    const [from, to] = cell.map((block) => isolated(run.blockName(block)));
    return showTip(x, y, from, " → ", to, `: ${link ? linkFacts(link) : "no link"}`);
  }

  // On a tile it opens that agent. In the matrix it enlarges that place, or shows all again.
  click(x, y) {
    const agent = this.agentAt(x, y), cell = this.cellAt(x, y);
    if (agent !== null) this.state.toggleAgent(agent);
    if (!cell) return;
    if (this.window.size < this.blocks) {
      this.showAll();
    } else {
      const size = Math.min(this.blocks, clamp(this.blocks >> 3, FEWEST_ROWS_SHOWN, 96));
      const [row, column] = cell.map((middle) => clamp(middle - (size >> 1), 0, this.blocks - size));
      this.window = { row, column, size };
    }
    this.draw();
  }
}
