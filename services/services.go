// Package services holds what the watcher, the archiver and the notifier are
// given by the process that runs them. Each service is one blocking
// Run(ctx, Config) that returns nil when ctx ends.
package services

import (
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/monitor"
	"github.com/taskwire/taskwire/internal/normalize"
)

// Env connects a service to its process: Log is its logger, Metrics takes its
// metrics, Mux its HTTP routes and Ready its readiness check. StallAfter is how
// long its work may make no progress. The zero value is silent and serves nothing.
type Env = monitor.Env

// NATS says how to reach JetStream: URL, the login (Credentials or NKey), TLS
// (CA, Cert, Key) and Domain. Replicas, MaxAge and MaxBytes apply only if the
// stream has to be created.
type NATS = journal.Config

// Reading says how the watcher reads a cluster's objects. The zero value suits
// most clusters. Each field matches the watcher's flag of the same name: Labels,
// Annotations, UserKeys, NodeGroupLabel, NormalEvents, and the YAML tables
// Workloads, Groups, Signatures, SchedulerReasons and Accelerators.
type Reading = normalize.Settings
