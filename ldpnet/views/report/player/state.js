// Where the player stands. Every change is drawn at once, by all who listen.

const TIMES_A_SECOND = { fewest: 2, most: 30 };
const PLAYING_SECONDS = 12;

class State {
  constructor(run) {
    Object.assign(this, { run, time: run.last, measure: run.measures[0], view: run.view, speed: 1 });
    // `agent` is the one that is open, and `pointed` the one under the pointer or the focus.
    Object.assign(this, { agent: null, pointed: null, playing: false, listeners: [], timer: null });
  }

  set(changes) {
    Object.assign(this, changes);
    for (const listener of this.listeners) listener(this);
  }

  seek(time) {
    clearTimeout(this.timer);
    this.set({ time: clamp(time, 0, this.run.last), playing: false });
  }

  togglePlaying() {
    if (this.playing) this.seek(this.time);
    else this.playFrom(this.time === this.run.last ? 0 : this.time);
  }

  playFrom(time) {
    const playing = time < this.run.last;
    const rate = clamp(this.run.last / PLAYING_SECONDS, TIMES_A_SECOND.fewest, TIMES_A_SECOND.most);
    if (playing) this.timer = setTimeout(() => this.playFrom(time + 1), 1000 / (rate * this.speed));
    this.set({ time, playing });
  }

  toggleAgent(agent) {
    this.set({ agent: agent === this.agent ? null : agent });
  }
}
