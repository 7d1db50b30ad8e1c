// Numbers, times and names as people read them.

/** @param {number} value */
const round = (value) => (value >= 99.95 ? value.toFixed(0) : value.toPrecision(3));

/** Empty for 0. @param {number} seconds */
export function formatSeconds(seconds) {
  if (seconds >= 172800) return `${round(seconds / 86400)} days`;
  if (seconds >= 7200) return `${round(seconds / 3600)} h`;
  if (seconds >= 600) return `${round(seconds / 60)} min`;
  return seconds >= 0.9995 ? `${round(seconds)} s` : seconds ? `${+round(seconds * 1000)} ms` : "";
}

/** Empty for 0. @param {number} kib */
export function formatKib(kib) {
  if (kib >= 2 ** 20) return `${round(kib / 2 ** 20)} GiB`;
  return kib >= 1024 ? `${round(kib / 1024)} MiB` : kib ? `${Math.ceil(kib)} KiB` : "";
}

/** @param {number} bytes */
export const formatBytes = (bytes) => formatKib(bytes / 1024);

/** @param {number} count */
export const formatCount = (count) => (count ? count.toLocaleString("en") : "");

/** @type {(amount: number, format: (amount: number) => string) => string} */
export const signed = (amount, format) =>
  amount ? (amount > 0 ? "+" : "−") + format(Math.abs(amount)) : "";

/** For CSS. @type {(part: number, whole: number) => string} */
export const percent = (part, whole) => `${whole ? +((100 * part) / whole).toFixed(4) : 0}%`;

/** @type {(part: number, whole: number) => string} */
export const formatShare = (part, whole) => `${((100 * part) / (whole || 1)).toFixed(1)}%`;

/** In the reader's zone, as "2026-12-29T02:00:30.250". @param {number} epochSeconds */
export function localMoment(epochSeconds) {
  const date = new Date(Math.round(epochSeconds * 1000));
  return new Date(+date - date.getTimezoneOffset() * 60000).toISOString().slice(0, -1);
}

/** As finely as a step of that many seconds needs. @type {(epochSeconds: number, step?: number) => string} */
export function formatClock(epochSeconds, step = 1) {
  const [start, end] = step >= 3600 ? [5, 16] : [11, step >= 60 ? 16 : step >= 1 ? 19 : 23];
  return localMoment(epochSeconds).slice(start, end).replace("T", " ");
}

/** @param {number} epochSeconds */
export const formatDate = (epochSeconds) =>
  localMoment(epochSeconds).slice(0, 19).replace("T", " ");

/** @param {string} path */
export const shortPath = (path) => path.split("/").slice(-2).join("/");

/** Tasks' keys differ at their ends, so it cuts hashes, and then the middle. @type {(name: string, room?: number) => string} */
export function shorten(name, room = 56) {
  const brief = name.length > room ? name.replace(/([0-9a-f]{6})[0-9a-f-]{10,}/g, "$1…") : name;
  const half = room >> 1;
  return brief.length > room ? `${brief.slice(0, half)}…${brief.slice(1 - half)}` : brief;
}

/** @param {string} text */
export const hashOf = (text) =>
  [...text].reduce((hash, c) => (hash * 31 + c.charCodeAt(0)) % 9973, 7);

/** With numbers in their order. */
export const compareNames = new Intl.Collator("en", { numeric: true }).compare;
