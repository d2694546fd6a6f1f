// Shows the moment of a sighting: a track's clip, or the picture around a person. Where the recording is
// gone, it shows the stored crops.

import { itemPath, request } from "../core/api.js";
import { make } from "../core/dom.js";
import { cropImage } from "./cards.js";

// Someone who steps quickly through the results should not start a clip for each.
const SETTLE_MILLISECONDS = 120;
// Some builds of Chromium and Firefox lack H.264, and older iPhones lack WebM.
const format = make("video").canPlayType('video/mp4; codecs="avc1.42E01F"') ? "mp4" : "webm";

export const cropImages = (item, count) => Array.from({ length: count }, (_, number) => cropImage(item, number));

// Fills `stage`. `signal` stops the work and frees the clip once the viewer has moved on.
export async function play(stage, sighting, cropCount, signal) {
  const showCrops = (reason) =>
    stage.replaceChildren(make("div.crops", {}, cropImages(sighting.item, cropCount)), make("p", { role: "status" }, reason));
  showCrops(sighting.seconds ? "Making the clip…" : "");
  await new Promise((resolve) => setTimeout(resolve, SETTLE_MILLISECONDS));
  try {
    const route = sighting.seconds ? `clip?format=${format}` : "frame";
    const src = URL.createObjectURL(await (await request(`${itemPath(sighting.item)}/${route}`, { signal })).blob());
    signal.addEventListener("abort", () => URL.revokeObjectURL(src));
    const onerror = () => showCrops("This browser cannot play the clip. The stored crops are shown instead.");
    const playback = { controls: true, autoplay: true, loop: true, muted: true, playsInline: true };
    stage.replaceChildren(sighting.seconds ? make("video", { src, onerror, ...playback }) : make("img", { src, alt: "The whole picture" }));
  } catch (error) {
    showCrops(sighting.seconds ? `${error.message} The stored crops are shown instead.` : error.message);
  }
}
