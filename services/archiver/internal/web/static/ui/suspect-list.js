// The repair list: the nodes that there is evidence against, for the Nodes and Overview views.

/** @import {Content} from '../lib/dom.js' */
/** @import {List, Suspect} from '../lib/types.js' */
import { h, joinContent } from '../lib/dom.js';
import { formatCount, formatNumber } from '../lib/format.js';
import { nodeUrl } from '../lib/links.js';
import { badge } from './badges.js';
import { card, emptyState, meter, timeAgo } from './components.js';

/**
 * Draws the first nodes of the repair list in a card.
 * @param {List<Suspect>} list
 * @param {{aside: Content, more?: Content}} options `more` ends a list that has further nodes
 * @returns {Element}
 */
export function suspectsCard({ items, next }, { aside, more }) {
  const header = { title: 'Nodes to repair', aside };
  if (items.length === 0) {
    return card(header, emptyState('There is no evidence against any node.', "Victims and users' bugs do not count."));
  }

  const showsClusters = items.some((suspect) => suspect.cluster !== items[0].cluster);
  const rows = items.map((suspect) => suspectRow(suspect, items[0].score, showsClusters));
  return card(header, h('ol.suspects', rows), next !== '' && more && h('p.more-suspects', more));
}

/**
 * @param {Suspect} suspect
 * @param {number} highestScore the score that fills the bar
 * @param {boolean} showsCluster
 * @returns {Element}
 */
function suspectRow(suspect, highestScore, showsCluster) {
  const { cluster, name, state } = suspect;
  const title = h('div.title',
    h('a.name', { href: nodeUrl(cluster, name) }, name),
    showsCluster && h('span.muted', cluster),
    // A green "Ready" would read as a clean bill of health.
    state === 'ready' ? badge('warning', 'In service') : state && badge(state),
  );
  const cost = suspect.lostGpuHours > 0 && `${formatNumber(suspect.lostGpuHours)} GPU-hours lost`;
  const latest = ['last ', timeAgo(suspect.lastAt), `: ${suspect.lastCause}`];

  return h('li', { 'data-key': `${cluster}/${name}` },
    title,
    h('span', { title: `Score ${formatNumber(suspect.score)}` }, meter(suspect.score / (highestScore || 1))),
    h('p', suspect.summary),
    h('p.muted', joinContent([formatCount(suspect.incidents, 'incident'), cost, latest], ' · ')),
  );
}
