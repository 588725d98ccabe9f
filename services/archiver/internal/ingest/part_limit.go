package ingest

import "time"

// partLimit is the most messages that one transaction may have. A batch that has more is written in parts.
//
// It follows what the database has just managed, so that a slow one is not sent, again and again, more than it can
// store in time.
type partLimit int

const (
	// firstPartLimit holds until the database has shown how fast it is.
	firstPartLimit partLimit = 1250
	// largestPartLimit takes any batch whole. The last chunk that is read can take a batch past its size.
	largestPartLimit partLimit = maxBatchSize + readChunk
	// fastWrite is the time within which a transaction must finish for the limit to grow.
	fastWrite = 5 * time.Second
)

// afterSuccess returns four times the limit after a fast write, and half the limit after a slow one. After a slow one
// it returns at least minBatchSize, since a database may be slow to commit however little it is sent.
func (limit partLimit) afterSuccess(writeTook time.Duration) partLimit {
	if writeTook < fastWrite {
		return min(4*limit, largestPartLimit)
	}
	return max(limit/2, minBatchSize)
}

// limitAfterFailure returns half the size of a transaction that has failed. It may have been too large for a
// time-out, or have held a message that Postgres refuses. If it met an outage, a few fast writes undo the halving.
func limitAfterFailure(messages int) partLimit { return partLimit(max(messages/2, 1)) }
