// The table of usage by group, with the controls that choose the grouping. That is the URL's `by`, as the API takes it.

/** @import {Content} from '../lib/dom.js' */
/** @import {Usage, UsageRow, UsageUnit} from '../lib/types.js' */
/** @import {Column} from './components.js' */
import { h } from '../lib/dom.js';
import { formatDuration, formatNumber } from '../lib/format.js';
import { taskUrl, withParams } from '../lib/links.js';
import { hour } from '../lib/time.js';
import { capitalize } from '../lib/words.js';
import { card, meter, tab, table } from './components.js';
import { Filters } from './filters.js';
import { costHeading, formatCost, formatGoodput, formatWait, hasPrices } from './usage-totals.js';

/** The fields that usage can be filtered by. */
export const filterFields = /** @type {const} */ (['namespace', 'user', 'kind', 'cluster']);

const tabFields = [...filterFields, 'model', 'task', 'month'];
const labelPrefix = 'label:';

/**
 * @param {Usage} report
 * @param {UsageUnit} unit what the bars show
 * @param {URL} url
 * @returns {Element}
 */
export function requestedCard(report, unit, url) {
  const by = report.by.join(',');
  const tabs = tabFields.map((field) => {
    return tab({ label: `By ${field}`, href: withParams(url, { by: field }), isCurrent: field === by });
  });
  const [first] = report.by;
  const suggestions = [`${first},model`, `${first},month`, 'label:team', 'label:team,model'];
  const groupBy = new Filters(url).text('by', 'Group by', suggestions, 'label:team,model');

  /** @type {Column<UsageRow>[]} */
  const groupColumns = report.by.map((field) => {
    return { heading: groupHeading(field), cell: (row) => groupCell(row, field, url), classes: 'group' };
  });
  /** @type {(row: UsageRow) => string} */
  const keyOf = (row) => JSON.stringify([row.namespace, report.by.map((field) => groupValue(row, field))]);
  const usageTable = table(report.items, keyOf, [...groupColumns, ...figureColumns(report, unit)]);
  return card({ title: 'Requested', aside: [tabs, h('form.filters.grouping', groupBy)] }, usageTable);
}

/**
 * @param {Usage} report
 * @param {UsageUnit} unit
 * @returns {(Column<UsageRow> | false)[]}
 */
function figureColumns(report, unit) {
  const largest = Math.max(...report.items.map(unit.requested));
  const hasCapacity = report.items.some((row) => row.capacityGpuHours !== undefined);
  const withCosts = hasPrices(report);
  return [
    {
      heading: 'Share',
      cell: (row) => meter(unit.requested(row) / largest, unit.lost(row) / largest),
      classes: 'grow wide',
    },
    { heading: 'GPU-hours', cell: (row) => formatNumber(row.gpuHours), classes: 'num' },
    hasCapacity && { heading: 'Capacity', cell: (row) => formatNumber(row.capacityGpuHours ?? 0), classes: 'num wide' },
    withCosts && { heading: costHeading('Cost', report), cell: (row) => formatCost(row.cost), classes: 'num' },
    { heading: 'Lost GPU-hours', cell: (row) => formatNumber(row.lostGpuHours), classes: 'num' },
    withCosts && { heading: 'Lost cost', cell: (row) => formatCost(row.lostCost), classes: 'num wide' },
    { heading: 'Goodput', cell: formatGoodput, classes: 'num' },
    { heading: 'CPU-hours', cell: (row) => formatNumber(row.cpuHours), classes: 'num' },
    { heading: 'Interruptions', cell: interruptionsCell, classes: 'num wide' },
    { heading: 'Median wait', cell: waitCell, classes: 'num wide' },
    { heading: 'Hours waiting', cell: (row) => formatNumber(row.waitingHours), classes: 'num wide' },
  ];
}

/**
 * @param {UsageRow} row
 * @returns {Content}
 */
function interruptionsCell({ interruptions, meanHoursBetweenInterruptions: meanHours }) {
  const mean = meanHours !== undefined && h('p.muted', `every ${formatDuration(meanHours * hour)}`);
  return [formatNumber(interruptions), mean];
}

/**
 * @param {UsageRow} row
 * @returns {Content}
 */
function waitCell({ medianWaitSeconds: median, p95WaitSeconds: p95 }) {
  return [formatWait(median), p95 !== median && h('p.muted', `p95 ${formatWait(p95)}`)];
}

/**
 * @param {string} field
 * @returns {string}
 */
function groupHeading(field) {
  return field.startsWith(labelPrefix) ? `Label ${field.slice(labelPrefix.length)}` : capitalize(field);
}

/**
 * @param {UsageRow} row
 * @param {string} field one that the report is grouped by
 * @returns {string | undefined}
 */
function groupValue(row, field) {
  const labels = new Map(Object.entries(row.labels ?? {}));
  if (field.startsWith(labelPrefix)) return labels.get(field.slice(labelPrefix.length));
  if (field === 'task') return row.taskId;
  return /** @type {string | undefined} */ (row[/** @type {keyof UsageRow} */ (field)]);
}

/**
 * Shows a row's value for one field. That is a link if it names a task, or if the view can be filtered by it.
 * @param {UsageRow} row
 * @param {string} field
 * @param {URL} url
 * @returns {Content}
 */
function groupCell(row, field, url) {
  const value = groupValue(row, field);
  if (field === 'task') {
    const name = value ? h('a.name', { href: taskUrl(value) }, row.taskName ?? value) : h('span.muted', 'Not known');
    return [name, h('p.muted', row.namespace)];
  }
  if (!value) return h('span.muted', field === 'model' ? missingModel(row) : 'None given');

  const canFilter = filterFields.some((filter) => filter === field);
  return canFilter ? h('a.name', { href: withParams(url, { [field]: value }) }, value) : h('strong', value);
}

/**
 * @param {UsageRow} row one with no model
 * @returns {string}
 */
function missingModel(row) {
  if (row.gpuHours > 0 || row.capacityGpuHours) return 'Not known';
  const onlyWaited = row.cpuHours === 0 && row.waitingHours > 0;
  return onlyWaited ? 'Not scheduled' : 'No accelerator';
}
