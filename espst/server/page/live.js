// Record from the microphone, with live captions. The server keeps the sound as it arrives.

import { byId, clock } from "./dom.js";

const MOST_CAPTIONS = 500;

async function openMicrophone() {
  if (!navigator.mediaDevices) {
    throw new Error("A browser gives its microphone only to 127.0.0.1, or over HTTPS.");
  }
  // A browser's filters are made for calls, and would spoil a recording.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const media = await navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    throw new Error(`The microphone cannot be used: ${error.message}.`);
  });
  const context = new AudioContext();
  await context.audioWorklet.addModule("pcm-worklet.js");
  const mono = { channelCount: 1, channelCountMode: "explicit", numberOfOutputs: 0 };
  const node = new AudioWorkletNode(context, "pcm", mono);
  context.createMediaStreamSource(media).connect(node);
  const close = () => {
    node.port.onmessage = null;
    for (const track of media.getTracks()) track.stop();
    if (context.state !== "closed") context.close();
  };
  return { port: node.port, rate: context.sampleRate, close };
}

function showUpdate({ committed, tentative }) {
  const captions = byId("committed");
  if (committed) captions.append(committed);
  if (captions.childNodes.length > MOST_CAPTIONS) captions.firstChild.remove();
  byId("tentative").textContent = tentative;
  byId("captions").scrollTop = byId("captions").scrollHeight;
}

function forward(microphone, socket) {
  let count = 0;
  microphone.port.onmessage = ({ data }) => {
    socket.send(data);
    byId("live-time").textContent = clock((count += data.length) / microphone.rate);
    byId("level").value = Math.sqrt(data.reduce((a, b) => Math.max(a, b)) / 32768);
  };
}

function setRecording(isRecording) {
  byId("live").hidden = !isRecording;
  byId("drop").hidden = byId("model").disabled = byId("kept").inert = isRecording;
  byId("live-stop").disabled = false;
  byId("committed").replaceChildren();
  byId("tentative").replaceChildren();
  if (isRecording) byId("live-stop").focus();
}

/** Resolve once the recording has ended, and open it. */
export async function record(model) {
  const microphone = await openMicrophone();
  const settings = { model: model.id, sample_rate: microphone.rate, keep: true };
  const socket = new WebSocket(`v1/live?${new URLSearchParams(settings)}`);
  const outcome = { error: { message: "The server has gone. What it heard so far is kept." } };
  socket.onopen = () => forward(microphone, socket);
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    Object.assign(outcome, message);
    if ("committed" in message) showUpdate(message);
  };
  byId("live-stop").onclick = () => {
    byId("live-stop").disabled = true;
    microphone.close();
    socket.send("end");
  };
  setRecording(true);
  const { reason } = await new Promise((resolve) => (socket.onclose = resolve));
  microphone.close();
  setRecording(false);
  if (!outcome.last) throw new Error(reason || outcome.error.message);
  if (outcome.seconds) location.hash = outcome.document;
}
