// Package replay plays the recordings through the watcher's core and the notifier's, in many orders, and checks their
// events and alerts. test/e2e plays the same recordings live.
package replay
