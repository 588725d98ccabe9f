// Says which window of time a report on usage covers, and offers the usual ones. Usage counts days and months in UTC.

/** @import {Params} from '../lib/links.js' */
/** @import {Usage} from '../lib/types.js' */
import { h } from '../lib/dom.js';
import { formatUtcDate } from '../lib/format.js';
import { readParam, withParams } from '../lib/links.js';
import { day, now } from '../lib/time.js';
import { tab } from './components.js';
import { downloadButton } from './download.js';

export const defaultPeriod = '14d';

/**
 * Draws the window, the links to other windows, and the button that downloads the report.
 * @param {Usage} report
 * @param {Params} query the report's filters
 * @param {URL} url
 * @returns {Element}
 */
export function windowBar(report, query, url) {
  const since = Date.parse(report.since);
  const until = Date.parse(report.until);
  const firstDay = formatUtcDate(since);
  const lastDay = formatUtcDate(Math.max(since, until - 1));

  const isWholeDays = since % day === 0 && until % day === 0 && since < until;
  const statement = isWholeDays
    ? `From ${firstDay} through ${lastDay}, whole days in UTC`
    : `From ${formatUtcMinute(since)} to ${formatUtcMinute(until)} UTC`;
  const download = downloadButton({
    label: 'Download CSV',
    route: 'usage',
    params: { ...query, by: report.by.join(','), format: 'csv' },
    fileName: `usage-${firstDay}-to-${lastDay}.csv`,
  });
  return h('div.window', h('strong', statement), h('nav.aside', { 'aria-label': 'Period' }, periodTabs(url)), download);
}

/**
 * @param {number} time
 * @returns {string} such as "2026-12-25 03:12"
 */
function formatUtcMinute(time) {
  return new Date(time).toISOString().slice(0, 'YYYY-MM-DDThh:mm'.length).replace('T', ' ');
}

/**
 * A month is linked to by its dates, so that the link still means that month when it is opened later.
 * @param {URL} url
 * @returns {Element[]}
 */
function periodTabs(url) {
  const periods = [
    { label: '24 hours', since: '24h', until: '' },
    { label: '7 days', since: '7d', until: '' },
    { label: '14 days', since: '14d', until: '' },
    { label: '30 days', since: '30d', until: '' },
    { label: '90 days', since: '90d', until: '' },
    { label: 'A year', since: '365d', until: '' },
    { label: 'This month', since: firstOfMonth(0), until: '' },
    { label: 'Last month', since: firstOfMonth(-1), until: firstOfMonth(0) },
  ];
  return periods.map(({ label, since, until }) => {
    const isCurrent = since === (readParam(url, 'since') || defaultPeriod) && until === readParam(url, 'until');
    return tab({ label, href: withParams(url, { since, until }), isCurrent });
  });
}

/**
 * @param {number} monthsFromNow
 * @returns {string} such as "2026-12-01"
 */
function firstOfMonth(monthsFromNow) {
  const today = new Date(now());
  return formatUtcDate(Date.UTC(today.getUTCFullYear(), today.getUTCMonth() + monthsFromNow));
}
