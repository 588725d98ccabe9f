package archiver

// PruneAt runs one pass of retention as if the archiver's own clock showed a given time.
var PruneAt = Retention.prune
