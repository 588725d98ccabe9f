// Package journal keeps a service's state on the JetStream stream, so that the
// service needs no disk and a standby can take over from it.
//
// A [Role] is a job that one process at a time may do: watching one cluster, or
// being the notifier. Every change to a role's state is appended to the stream
// as a record. Any process can rebuild the state by folding those records, which
// means applying them in order. A snapshot saves it from starting at the first.
//
// # Markers and the fence
//
// Two processes must never write for one role, even if the old leader was only
// paused and still believes that it leads. These rules see to that:
//
//   - Each role has a private subject for markers. A process takes the role by
//     storing a marker with compare-and-set, and stores a new one every two seconds.
//   - Every append tells the server which marker it expects to be the newest: the
//     writer's own. This is the fence. Once another process has stored a marker,
//     the server refuses the old writer, whatever that writer's clock says.
//   - Only one append is in flight at a time. Several records go as an atomic
//     batch, together with the [Positions] at which their input was read, so a
//     record and its position are both stored or both lost. large_step.go keeps
//     that promise for more records than a batch holds.
//   - If an append is not acknowledged, the writer stores a new marker. That makes
//     the server refuse the append if it is still on its way. The writer then looks
//     for the append on the stream, and sends it again only if it is not there.
//
// # Where to start
//
// A service calls [Open], then [Stream.Follow] and [Follower.Lead], which returns
// a [Writer] once the process has the role. Read follower.go, writer.go and
// fence.go, in that order. The stored format is in role.go, marker.go, format.go,
// seal.go and snapshot.go. refusal.go says which errors are not retried.
//
// A program that only reads, such as the archiver, calls [Stream.Read] with a
// [Cursor]. See reader.go and cursor.go.
package journal
