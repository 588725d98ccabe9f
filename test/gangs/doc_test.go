// Package gangs plays real training failures through the watcher's core and the notifier's, with
// a fake clock and a fake kubelet, and checks who is blamed. test/e2e plays the same gangs live.
package gangs
