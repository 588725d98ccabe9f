package store

import "github.com/taskwire/taskwire/services/archiver/internal/storable"

// maxSetAsideBytes is how much is kept of a message that cannot be archived.
const maxSetAsideBytes = 64 << 10

// insertSetAside keeps such messages for an operator to look at.
const insertSetAside = `
INSERT INTO taskwire.set_aside (
	stream, stream_seq, stored_at,
	subject, reason, size, body
)
SELECT *
FROM unnest(
	$1::text[], $2::bigint[], $3::timestamptz[],
	$4::text[], $5::text[], $6::integer[], $7::bytea[]
)
ON CONFLICT DO NOTHING`

func setAsideRows(entries []Entry) []row {
	var rows []row
	for i := range entries {
		e := &entries[i]
		if e.SetAsideReason == nil {
			continue
		}
		body := e.Data[:min(len(e.Data), maxSetAsideBytes)]
		if body == nil {
			body = []byte{} // Nil would be NULL.
		}
		rows = append(rows, row{
			e.Cursor.Stream,                         // stream
			e.Cursor.Seq,                            // stream_seq
			e.Stored(),                              // stored_at
			storable.Text(e.Subject),                // subject
			storable.Text(e.SetAsideReason.Error()), // reason
			len(e.Data),                             // size
			body,                                    // body
		})
	}
	return rows
}
