// Formats times, durations and numbers for display. Times are in the browser's time zone.

import { day, hour, minute, now, second } from './time.js';

/**
 * @param {number} number
 * @returns {string}
 */
function twoDigits(number) {
  return String(number).padStart(2, '0');
}

/**
 * Formats a time of day as "03:12:09", or as "03:12".
 * @param {number | string} time
 * @param {{seconds?: boolean}} [options]
 * @returns {string}
 */
export function formatTime(time, { seconds = true } = {}) {
  const date = new Date(time);
  const fields = [date.getHours(), date.getMinutes()];
  if (seconds) fields.push(date.getSeconds());
  return fields.map(twoDigits).join(':');
}

/**
 * Formats a date as "Dec 25".
 * @param {number | string} time
 * @param {string} [timeZone] in place of the browser's
 * @returns {string}
 */
export function formatDate(time, timeZone) {
  return new Date(time).toLocaleDateString('en-US', { month: 'short', day: 'numeric', timeZone });
}

/**
 * Formats the day of a time in UTC as "2026-12-25".
 * @param {number} time
 * @returns {string}
 */
export function formatUtcDate(time) {
  return new Date(time).toISOString().slice(0, 'YYYY-MM-DD'.length);
}

/**
 * Formats a time as "2026-12-25 03:12:09".
 * @param {number | string} time
 * @returns {string}
 */
export function formatDateTime(time) {
  const date = new Date(time);
  const month = twoDigits(date.getMonth() + 1);
  const dayOfMonth = twoDigits(date.getDate());
  return `${date.getFullYear()}-${month}-${dayOfMonth} ${formatTime(time)}`;
}

/** @typedef {{name: string, length: number}} Unit */

/** @satisfies {Record<string, Unit>} */
const units = {
  seconds: { name: 's', length: second },
  minutes: { name: 'min', length: minute },
  hours: { name: 'h', length: hour },
  days: { name: 'days', length: day },
};

/**
 * Formats a duration as a whole number of one unit, rounded down: "5 min".
 * @param {number} duration
 * @param {Unit} unit
 * @returns {string}
 */
function inOneUnit(duration, unit) {
  return `${Math.floor(duration / unit.length)} ${unit.name}`;
}

/**
 * Formats a duration as "5 min 30 s". The smaller unit is left out if it would be zero.
 * @param {number} duration
 * @param {Unit} larger
 * @param {Unit} smaller
 * @returns {string}
 */
function inTwoUnits(duration, larger, smaller) {
  const remainder = duration % larger.length;
  if (remainder >= smaller.length) return `${inOneUnit(duration, larger)} ${inOneUnit(remainder, smaller)}`;
  return inOneUnit(duration, larger);
}

/**
 * Formats a duration in its two largest units: "90 s", "5 min 30 s", "36 h 5 min" or "3 days 4 h".
 * @param {number} milliseconds
 * @returns {string}
 */
export function formatDuration(milliseconds) {
  const duration = Math.round(Math.max(milliseconds, 0) / second) * second;
  if (duration < 2 * minute) return inOneUnit(duration, units.seconds);
  if (duration < hour) return inTwoUnits(duration, units.minutes, units.seconds);
  if (duration < 2 * day) return inTwoUnits(duration, units.hours, units.minutes);
  return inTwoUnits(duration, units.days, units.hours);
}

/**
 * Is like formatDuration, but drops the seconds after the first minute, so that the duration of a running task does
 * not change with every refresh.
 * @param {number} milliseconds
 * @returns {string}
 */
export function formatRoughDuration(milliseconds) {
  if (milliseconds >= minute && milliseconds < hour) return inOneUnit(milliseconds, units.minutes);
  return formatDuration(milliseconds);
}

/**
 * Says how long ago a time was: "just now", "5 min ago", "36 h ago" or "3 days ago".
 * @param {string} time
 * @returns {string}
 */
export function formatAgo(time) {
  const age = now() - Date.parse(time);
  if (age < minute) return 'just now';
  if (age < hour) return `${inOneUnit(age, units.minutes)} ago`;
  if (age < 2 * day) return `${inOneUnit(age, units.hours)} ago`;
  return `${inOneUnit(age, units.days)} ago`;
}

/**
 * Formats a number as "1,234", with one decimal if it is below 100. One that would round to zero gives "<0.1".
 * @param {number} number
 * @returns {string}
 */
export function formatNumber(number) {
  const wouldRoundToZero = number > 0 && number < 0.05;
  if (wouldRoundToZero) return '<0.1';
  return number.toLocaleString('en-US', { maximumFractionDigits: number < 100 ? 1 : 0 });
}

/**
 * Formats a count as "1 pod" or "1,000 pods".
 * @param {number} count
 * @param {string} noun one whose plural is made by adding "s"
 * @returns {string}
 */
export function formatCount(count, noun) {
  const ending = count === 1 ? '' : 's';
  return `${formatNumber(count)} ${noun}${ending}`;
}

/**
 * Formats a part of a total as "12.5%". A total of zero gives "0%".
 * @param {number} part
 * @param {number} total
 * @returns {string}
 */
export function formatPercent(part, total) {
  const percent = total > 0 ? (100 * part) / total : 0;
  return `${formatNumber(percent)}%`;
}
