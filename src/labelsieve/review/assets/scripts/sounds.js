// Players for a row's clips. One plays at a time.

const WAVE_BARS = 160, SEEK_SHARE = 0.1;
let speaker = null, playing = null;

const clockTime = (seconds) => seconds < 60 ? `${seconds.toFixed(1)} s` : `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

function waveform(samples, bars) {
  const peaks = new Float32Array(bars);
  samples.forEach((sample, i) => {
    const bar = Math.floor(i * bars / samples.length);
    peaks[bar] = Math.max(peaks[bar], Math.abs(sample));
  });
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  const top = Math.max(...peaks, 1e-3), heights = [...peaks].map((peak) => Math.max(96 * peak / top, 1));
  path.setAttribute("d", heights.map((height, i) => `M${i + 0.5} ${50 - height / 2}v${height}`).join(""));
  svg.setAttribute("viewBox", `0 0 ${bars} 100`);
  svg.setAttribute("preserveAspectRatio", "none");
  svg.append(path);
  return svg;
}

class Player {
  at = 0;  // seconds into the clip

  constructor(row, place, column, isBrief) {
    this.button = make("button", "", "Play");
    this.button.onclick = () => this.toggle();
    this.wave = make("div", "wave");
    this.wave.onclick = ({clientX}) => {
      const {left, width} = this.wave.getBoundingClientRect();
      if (this.clip) this.play((clientX - left) / width * this.clip.duration);
    };
    this.note = make("span", "note");
    this.element = make("div", "player", this.wave, make("div", "", this.button, this.note));
    this.loaded = this.load(row, place, isBrief ? "" : `${column} · `, isBrief ? WAVE_BARS / 4 : WAVE_BARS);
  }

  async load(row, place, name, bars) {
    try {
      const response = await fetch(`/sound/${row}/${place}?${new URLSearchParams({token})}`);
      this.clip = await new OfflineAudioContext(1, 1, 32000).decodeAudioData(await response.arrayBuffer());
      const whole = Number(response.headers.get("x-seconds")), length = this.clip.duration;
      this.note.textContent = name + clockTime(length) + (whole > length + 0.5 ? ` out of ${clockTime(whole)}` : "");
      this.wave.append(waveform(this.clip.getChannelData(0), bars), make("i"));
    } catch {
      this.note.textContent = `${name}the clip cannot be read`;
      this.button.disabled = true;
    }
  }

  get time() {
    return playing === this ? Math.min(this.at + speaker.currentTime - this.since, this.clip.duration) : this.at;
  }

  async toggle() {
    await this.loaded;
    if (playing === this) this.pause();
    else if (this.clip && this.element.isConnected) this.play(this.at);
  }

  play(from) {
    playing?.pause();
    speaker ??= new AudioContext();
    this.source = new AudioBufferSourceNode(speaker, {buffer: this.clip});
    this.source.connect(speaker.destination);
    this.source.onended = () => {
      this.pause(0);
      this.onended?.();
    };
    [playing, this.at, this.since] = [this, Math.max(from, 0), speaker.currentTime];
    this.source.start(0, this.at);
    this.draw();
  }

  pause(at = this.time) {
    this.source.onended = null;
    this.source.stop();
    [playing, this.at] = [null, at];
    this.draw();
  }

  seek(share) {
    if (!this.clip) return;
    const at = Math.min(Math.max(this.time + share * this.clip.duration, 0), this.clip.duration);
    if (playing === this) return this.play(at);
    this.at = at < this.clip.duration ? at : 0;
    this.draw();
  }

  draw() {
    cancelAnimationFrame(this.frame);
    this.button.textContent = playing === this ? "Pause" : "Play";
    this.wave.style.setProperty("--played", percent(this.time / this.clip.duration, 1));
    if (playing === this) this.frame = requestAnimationFrame(() => this.draw());
  }
}

let rowPlayers = [];  // of the row on show. P plays the first, which goes last when it has ended.

function players(item, isBrief = false) {
  const made = item.sounds.slice(0, isBrief ? 1 : undefined).map((column, place) => new Player(item.row, place, column, isBrief));
  if (!made.length) return [];
  if (isBrief) return [made[0].element];
  rowPlayers = made;
  for (const player of made) player.onended = () => rowPlayers = [...rowPlayers.filter((other) => other !== player), player];
  const help = make("p", "note", make("kbd", "", "P"), " plays or pauses, and ", make("kbd", "", "←"), " ", make("kbd", "", "→"), " move.");
  return [...made.map((player) => player.element), help];
}

function forgetPlayers() {
  playing?.pause();
  rowPlayers = [];
}

// Whether the key was a player's.
function playerKey(event) {
  const key = event.key.toLowerCase(), player = playing ?? rowPlayers[0];
  if (!player || $("single").hidden || event.target.closest(key === " " ? "button, select" : "select")) return false;
  if (key === "arrowleft" || key === "arrowright") player.seek(key === "arrowleft" ? -SEEK_SHARE : SEEK_SHARE);
  else if (key !== "p" && key !== " ") return false;
  else if (!event.repeat) player.toggle();
  return true;
}
