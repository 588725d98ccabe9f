// Times, lengths of time and numbers, for people. Times are in the browser's zone.

let skew = 0;

/**
 * Follows the server's clock when the browser's is plainly wrong.
 * @param {number} serverTime
 */
export function setClock(serverTime) {
  const difference = serverTime - Date.now();
  skew = Math.abs(difference) > 10_000 ? difference : 0;
}

export function now() {
  return Date.now() + skew;
}

/**
 * Milliseconds since 1970, or undefined for a time that is not set.
 * @param {string | undefined} time
 */
export function instant(time) {
  return time ? Date.parse(time) : undefined;
}

/** @param {number} n */
const two = (n) => String(n).padStart(2, '0');

/**
 * @param {number | string} time
 * @param {boolean} [seconds]
 */
export function clock(time, seconds = true) {
  const at = new Date(time);
  return `${two(at.getHours())}:${two(at.getMinutes())}${seconds ? `:${two(at.getSeconds())}` : ''}`;
}

/**
 * @param {number | string} time
 * @param {string} [timeZone]
 */
export function day(time, timeZone) {
  return new Date(time).toLocaleDateString('en-US', { month: 'short', day: 'numeric', timeZone });
}

/**
 * Such as 2026-12-25 03:12:09.
 * @param {number | string} time
 */
export function stamp(time) {
  const at = new Date(time);
  return `${at.getFullYear()}-${two(at.getMonth() + 1)}-${two(at.getDate())} ${clock(time)}`;
}

/**
 * A length of time in its two largest units.
 * @param {number} milliseconds
 */
export function span(milliseconds) {
  const s = Math.round(Math.max(milliseconds, 0) / 1000);
  /** @type {(size: number, unit: string, smaller: number, smallUnit: string) => string} */
  const both = (size, unit, smaller, smallUnit) => {
    const rest = Math.floor((s % size) / smaller);
    return `${Math.floor(s / size)} ${unit}${rest ? ` ${rest} ${smallUnit}` : ''}`;
  };
  if (s < 120) return `${s} s`;
  if (s < 3600) return both(60, 'min', 1, 's');
  return s < 48 * 3600 ? both(3600, 'h', 60, 'min') : both(86400, 'days', 3600, 'h');
}

/**
 * A length of time that does not change with every second.
 * @param {number} milliseconds
 */
export function roughSpan(milliseconds) {
  if (milliseconds < 60_000) return span(milliseconds);
  return milliseconds < 3_600_000 ? `${Math.floor(milliseconds / 60_000)} min` : span(milliseconds);
}

/** @param {string} time */
export function ago(time) {
  const minutes = Math.floor((now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return 'just now';
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / 1440)} days ago`;
}

/** @param {number} n */
export function number(n) {
  return n > 0 && n < 0.05 ? '<0.1' : n.toLocaleString('en-US', { maximumFractionDigits: n < 100 ? 1 : 0 });
}

/**
 * @param {number} n
 * @param {string} noun one with a regular plural
 */
export function count(n, noun) {
  return `${number(n)} ${noun}${n === 1 ? '' : 's'}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  return `${number(whole > 0 ? (100 * part) / whole : 0)}%`;
}
