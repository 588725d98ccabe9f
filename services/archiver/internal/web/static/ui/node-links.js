// Turns the names of nodes into links to their views.

/** @import {Content} from '../lib/dom.js' */
import { h } from '../lib/dom.js';
import { nodeUrl } from '../lib/links.js';

/**
 * Draws a sentence about a node, such as "Node gpu-3 stopped responding.", with the node's name as a link. If the
 * sentence does not start that way, the link is put before it.
 * @param {string} sentence
 * @param {string} cluster
 * @param {string} name
 * @returns {Content}
 */
export function linkNodeName(sentence, cluster, name) {
  const link = h('a', { href: nodeUrl(cluster, name) }, name);
  const subject = `Node ${name} `;
  return sentence.startsWith(subject) ? ['Node ', link, ' ', sentence.slice(subject.length)] : [link, ': ', sentence];
}
