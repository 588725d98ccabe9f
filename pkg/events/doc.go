// Package events is Taskwire's public API: the events that it publishes to NATS
// JetStream, and a client that receives them. It needs only the NATS client.
//
// # Events
//
// Every message is an [Event], a CloudEvents document. Its [Type], such as
// [PodFailed], names a [Kind] of object and a verb. Its [Data] holds that object
// (a [Pod], [Task], [Node] and so on) and, if something is wrong, a [Cause].
//
// A task is one run of a workload, such as a Job, together with its pods. If a
// finished task runs again, that is its next attempt.
//
// # Receiving events
//
// Describe what you want in a [Subscription], and call [Subscribe] with a
// [Handler]. To begin with the current state of the cluster and then follow its
// changes, use an [Archive] in [Subscription.Load]. If you read the stream with
// a client of your own, [Filter.Subject] builds subjects and [Decode] parses
// messages. Package eventstest tests a handler without a server.
//
// # Compatibility
//
// Fields, verbs, states and codes are added over time and never renamed or
// removed, so a reader must tolerate values that it does not know. Sentences for
// people, such as [Cause.Summary], may be reworded. The file schema.json is a
// JSON Schema of the events, generated from these types and their comments.
//
// # Reading the source
//
// Start with event.go for the format, and with subscribe.go and then reader.go
// for the client.
package events
