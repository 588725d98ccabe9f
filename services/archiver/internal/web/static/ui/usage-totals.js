// The totals of a report on usage, and the wording that its tables share.

/** @import {Hours, Usage} from '../lib/types.js' */
import { h } from '../lib/dom.js';
import { formatDuration, formatNumber, formatPercent } from '../lib/format.js';
import { hour, second } from '../lib/time.js';
import { tile } from './components.js';

/** Stands for a figure that does not exist, such as the median of no waits. */
const noFigure = '–';

/**
 * @param {Usage} report
 * @returns {Element}
 */
export function totalTiles(report) {
  const { total } = report;
  const cpuShare = shareOfCapacity(total.cpuHours, total.capacityCpuHours);
  const cpuNote = `${cpuShare}; ${formatNumber(total.lostCpuHours)} lost`;
  const interruptionsNote = total.meanHoursBetweenInterruptions
    ? `one every ${formatDuration(total.meanHoursBetweenInterruptions * hour)} on average`
    : 'failures that a task outlived';
  const waitNote = total.p95WaitSeconds === undefined
    ? 'no task started'
    : `until a task starts; p95 ${formatWait(total.p95WaitSeconds)}`;

  return h('div.tiles.totals',
    tile({
      label: 'GPU-hours',
      figure: formatNumber(total.gpuHours),
      note: shareOfCapacity(total.gpuHours, total.capacityGpuHours),
    }),
    tile({
      label: 'GPU-hours lost',
      figure: formatNumber(total.lostGpuHours),
      note: `${formatPercent(total.lostGpuHours, total.gpuHours)} went to failures`,
    }),
    tile({ label: 'Goodput', figure: formatGoodput(total), note: 'of GPU-hours were not lost' }),
    costTile(report),
    tile({ label: 'CPU-hours', figure: formatNumber(total.cpuHours), note: cpuNote }),
    tile({ label: 'Interruptions', figure: formatNumber(total.interruptions), note: interruptionsNote }),
    tile({ label: 'Median wait', figure: formatWait(total.medianWaitSeconds), note: waitNote }),
    tile({
      label: 'Hours waiting',
      figure: formatNumber(total.waitingHours),
      note: 'summed over pods, until scheduled',
    }),
  );
}

/**
 * @param {number} requested
 * @param {number | undefined} capacity
 * @returns {string}
 */
function shareOfCapacity(requested, capacity) {
  if (!capacity) return 'requested';
  return `${formatPercent(requested, capacity)} of a capacity of ${formatNumber(capacity)}`;
}

/**
 * @param {Usage} report
 * @returns {Element}
 */
function costTile(report) {
  const { cost, lostCost, unpricedGpuHours = 0, partialCost } = report.total;
  const label = costHeading('Cost', report);
  if (!hasPrices(report)) return tile({ label, figure: noFigure, note: 'the archiver has no --prices' });
  if (cost !== undefined) return tile({ label, figure: formatCost(cost), note: `${formatCost(lostCost)} of it lost` });

  const rest = partialCost ? `; the rest cost ${formatCost(partialCost)}` : '';
  return tile({ label, figure: 'Unknown', note: `${formatNumber(unpricedGpuHours)} GPU-hours have no price${rest}` });
}

/**
 * Reports whether the archiver has prices, even if they do not cover every model.
 * @param {Usage} report
 * @returns {boolean}
 */
export function hasPrices({ total }) {
  return total.cost !== undefined || total.unpricedGpuHours !== undefined;
}

/**
 * @param {string} name
 * @param {Usage} report
 * @returns {string} such as "Cost, USD"
 */
export function costHeading(name, { currency }) {
  return currency ? `${name}, ${currency}` : name;
}

/**
 * @param {number | undefined} cost undefined if some of the hours have no price
 * @returns {string} such as "1,234.50"
 */
export function formatCost(cost) {
  return cost?.toLocaleString('en-US', { minimumFractionDigits: 2, maximumFractionDigits: 2 }) ?? 'Unpriced';
}

/**
 * @param {Hours} hours
 * @returns {string}
 */
export function formatGoodput({ goodput }) {
  return goodput === undefined ? noFigure : formatPercent(goodput, 1);
}

/**
 * @param {number | undefined} seconds
 * @returns {string}
 */
export function formatWait(seconds) {
  return seconds === undefined ? noFigure : formatDuration(seconds * second);
}
