// One person's view: their place in line, their hold, and the alert when it comes.
import { byId, call, follow, roughly, setText, showRooms, zoneTitle } from "./shared.js";

const TITLE = document.title;
const NEWS = {
  taken: (notice) => (notice.in_service ? "Someone else went in. You have your place back." : "That one went out of service. You have your place back."),
  expired: (notice) => (notice.room ? "Your hold ran out." : "Your place in line expired."),
  soon: () => "Someone is just leaving.",
  full: () => "The line is full. Please try later.",
};

let state, holdEnds, sound, worker;

function view({ you, rooms, zones }) {
  const room = rooms.find(({ name }) => name === (you.room ?? you.only));
  switch (you.stage) {
    case "waiting":
      return {
        headline: you.position === 1 ? "You’re next" : `You’re number ${you.position}`,
        detail: you.wait_s === null ? "Nothing is in service right now." : `Expect ${roughly(you.wait_s)}${room ? ` for ${room.label}` : ""}. Keep this page open and it will alert you.`,
        buttons: ["leave"],
        tab: `(${you.position}) In line`,
      };
    case "ready":
      return { headline: `${room.label} is yours`, detail: "It’s held for you. Go now.", buttons: ["busy", "leave"], tab: `● ${room.label} is yours` };
    case "check":
      return { headline: `${room.label} is probably empty`, detail: "Please knock. If it’s in use, say so and you keep your place.", buttons: ["busy", "leave"], tab: `● Try ${room.label}` };
    case "inside":
      return { headline: "Someone went in", detail: "If that was you, you’re all set. If not, say it’s busy and you get your place back.", buttons: ["busy"] };
  }
  const target = byId("target").value;
  const only = rooms.find(({ name }) => name === target);
  const zone = zones.find(({ name }) => name === (only?.zone ?? target)) ?? zones[0];
  if (!zone) return { headline: "Nothing to queue for", detail: "This site has no rooms.", buttons: [] };
  const free = (only ? [only] : rooms).filter((room) => room.zone === zone.name && room.state === "available").length;
  if (free) return { headline: only ? `${only.label} is free` : `${free} free now`, detail: "Hold one, and it’s still free when you get there.", buttons: ["go"], go: "Hold it for me" };
  if (zone.wait_s === null) return { headline: "Out of service", detail: "You can still join, and be told when that changes.", buttons: ["go"] };
  if (zone.wait_s === 0 && !only) return { headline: "One may be free", detail: "Join, and we’ll tell you which door to try.", buttons: ["go"] };
  return { headline: "Skip the walk", detail: `Join, and we’ll tell you when a ${zone.noun} is yours${zone.wait_s ? `: ${roughly(zone.wait_s)} from now` : ""}.`, buttons: ["go"] };
}

function showChoices({ rooms, zones }) {
  const choices = zones.flatMap((zone) => {
    const members = rooms.filter((room) => room.zone === zone.name);
    const any = zones.length > 1 ? `${zoneTitle(zone, zones)}: any` : `Any ${zone.noun}`;
    const own = members.map((room) => [room.name, room.label]);
    return members.length > 1 ? [[zones.length > 1 ? zone.name : "", any], ...own] : own;
  });
  const select = byId("target");
  if (select.dataset.choices !== JSON.stringify(choices)) {
    select.dataset.choices = JSON.stringify(choices);
    select.replaceChildren(...choices.map(([value, label]) => new Option(label, value)));
  }
  return choices.length > 1;
}

function render() {
  const { you, notice } = state;
  const canChoose = showChoices(state);
  const { headline, detail, buttons, tab, go = "Join the line" } = view(state);
  const hadFocus = document.activeElement;
  byId("you").className = `panel ${you.stage}`;
  setText(byId("headline"), headline);
  setText(byId("detail"), detail);
  setText(byId("go"), go);
  const stillSoon = notice?.kind !== "soon" || state.rooms.some((room) => room.name === notice.room && room.state === "exiting");
  setText(byId("news"), (stillSoon && NEWS[notice?.kind]?.(notice)) || "");
  for (const id of ["go", "busy", "leave"]) byId(id).hidden = !buttons.includes(id);
  byId("choice").hidden = !(canChoose && buttons.includes("go"));
  if (hadFocus.hidden && buttons.length) byId(buttons.at(-1)).focus();
  document.title = tab ? `${tab} · ${TITLE}` : TITLE;
  showRooms(state);
  tick();
}

function tick() {
  if (!state) return;
  const { you } = state;
  const left = Math.max(0, holdEnds - Date.now());
  const seconds = Math.ceil(left / 1000);
  const clock = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
  byId("dial").hidden = !you.room && !you.position;
  setText(byId("figure"), you.room ? clock : `${you.position ?? ""}`);
  setText(byId("countdown"), you.room ? `${clock} left` : "");
  byId("arc").style.strokeDashoffset = you.room ? 100 - (100 * left) / you.hold_ms : 0;
}

// Browsers allow sound and the question about notifications only after a press.
function prepareAlerts() {
  sound ??= new AudioContext();
  sound.resume();
  if (window.Notification?.permission === "default") Notification.requestPermission();
  worker ??= navigator.serviceWorker?.register("worker.js").catch(() => {});
}

async function raiseAlert(notice) {
  navigator.vibrate?.([200, 100, 200, 100, 400]);
  sound ??= new AudioContext();
  [660, 880, 1320].forEach((frequency, beat) => {
    if (sound.state !== "running") return;
    const at = sound.currentTime + beat * 0.18;
    const [tone, level] = [new OscillatorNode(sound, { frequency }), new GainNode(sound)];
    level.gain.setValueAtTime(0.3, at).exponentialRampToValueAtTime(0.001, at + 0.5);
    tone.connect(level).connect(sound.destination);
    tone.start(at);
    tone.stop(at + 0.5);
  });
  if (window.Notification?.permission === "granted" && document.hidden) {
    const registration = await (worker ?? navigator.serviceWorker?.getRegistration());
    registration?.showNotification(byId("headline").textContent, { body: NEWS[notice.kind]?.(notice) ?? byId("detail").textContent, tag: "vacancy", renotify: true });
  }
}

async function send(command) {
  setText(byId("error"), "");
  await call("api/command", { command }).catch((error) => setText(byId("error"), error.message));
}

byId("go").addEventListener("click", () => {
  prepareAlerts();
  send(`go ${byId("target").value}`);
});
byId("busy").addEventListener("click", () => send("busy"));
byId("leave").addEventListener("click", () => send("leave"));
byId("target").addEventListener("change", render);
// After a reload, any press brings the sound back.
addEventListener("pointerdown", () => sound?.resume());
setInterval(tick, 250);

follow(
  (next) => {
    const isNew = state && next.notice && next.notice.id !== state.notice?.id;
    state = next;
    holdEnds = Date.now() + (next.you.left_ms ?? 0);
    render();
    if (isNew && ["ready", "check", "taken", "expired"].includes(next.notice.kind)) raiseAlert(next.notice);
  },
  () => (document.title = `Offline · ${TITLE}`),
);
