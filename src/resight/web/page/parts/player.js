// Shows the moment of a sighting: a track's clip, or the picture around a person. Where the recording is
// gone, it shows the stored crops.

import { encodeParameters, itemPath, request } from "../core/api.js";
import { button, make } from "../core/dom.js";
import { fileOffset } from "../core/times.js";
import { cropImage } from "./cards.js";

// Someone who steps quickly through the results should not start a clip for each.
const SETTLE_MILLISECONDS = 120;
// Some builds of Chromium and Firefox lack H.264, and older iPhones lack WebM.
const format = make("video").canPlayType('video/mp4; codecs="avc1.42E01F"') ? "mp4" : "webm";

export const cropImages = (item, count) =>
  Array.from({ length: count }, (_, number) => cropImage(item, number));

// For a track that is longer than its clip: which part is shown, and buttons for the parts beside it.
function partCaption(response, { first, last }, playAround) {
  const [start, end] = response.headers.get("X-Clip-Seconds").split(",").map(Number);
  if (start <= first && end >= last) return null;
  const half = (end - start) / 2;
  return make(
    "p",
    {},
    `This clip shows ${fileOffset(start)}–${fileOffset(end)} of the recording.`,
    start > first && button("Earlier", () => playAround(Math.max(start - half, first)), "link"),
    end < last && button("Later", () => playAround(end + half), "link"),
  );
}

// Fills `stage`. `signal` stops the work and frees the clip once the viewer has moved on. `around` is the
// second of the recording to show, for a long track.
export async function play(stage, sighting, cropCount, signal, around) {
  const show = (...children) => stage.replaceChildren(...children.filter(Boolean));
  const showCrops = (reason) =>
    show(make("div.crops", {}, cropImages(sighting.item, cropCount)), make("p", { role: "status" }, reason));
  const fallBack = (reason) =>
    showCrops(sighting.seconds ? `${reason} The stored crops are shown instead.` : reason);
  showCrops(sighting.seconds ? "Making the clip…" : "");
  await new Promise((resolve) => setTimeout(resolve, SETTLE_MILLISECONDS));
  try {
    const route = sighting.seconds
      ? `clip?${encodeParameters({ format, around: around?.toFixed(3) })}`
      : "frame";
    const response = await request(`${itemPath(sighting.item)}/${route}`, { signal });
    const src = URL.createObjectURL(await response.blob());
    signal.addEventListener("abort", () => URL.revokeObjectURL(src));
    if (!sighting.seconds) return show(make("img", { src, alt: "The whole picture" }));
    const onerror = () => fallBack("This browser cannot play the clip.");
    show(
      make("video", {
        src,
        onerror,
        controls: true,
        autoplay: true,
        loop: true,
        muted: true,
        playsInline: true,
      }),
      partCaption(response, sighting.seconds, (second) => play(stage, sighting, cropCount, signal, second)),
    );
  } catch (error) {
    fallBack(error.message);
  }
}
