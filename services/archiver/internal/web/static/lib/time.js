// Units of time and the current time. The page computes in milliseconds, and counts times from 1970.

export const second = 1000;
export const minute = 60 * second;
export const hour = 60 * minute;
export const day = 24 * hour;

/** A smaller difference between the clocks is ignored: the Date header has whole seconds, and takes time to arrive. */
const maxIgnoredSkew = 10 * second;

/** How far the server's clock is ahead of the browser's. */
let clockSkew = 0;

/**
 * Makes now() follow the server's clock if the browser's is plainly wrong.
 * @param {number} serverTime NaN if it is not known
 * @returns {void}
 */
export function setServerTime(serverTime) {
  const skew = serverTime - Date.now();
  clockSkew = Math.abs(skew) > maxIgnoredSkew ? skew : 0;
}

/**
 * Returns the current time. Use it in place of Date.now() to compare with a time from the API.
 * @returns {number}
 */
export function now() {
  return Date.now() + clockSkew;
}

/**
 * Parses one of the API's optional times.
 * @param {string | undefined} time
 * @returns {number | undefined} undefined if the time is not set
 */
export function parseTime(time) {
  return time ? Date.parse(time) : undefined;
}
