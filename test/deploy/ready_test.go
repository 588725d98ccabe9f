package deploy

import (
	"testing"

	"github.com/taskwire/taskwire/internal/testenv"
)

func TestReadySaysWhyAServiceIsNotReady(t *testing.T) {
	t.Parallel()
	address := testenv.FreeAddr(t)
	env := []string{"TASKWIRE_LISTEN=" + address}

	checkContains(t, runTaskwire(t, exitFailure, env, "ready"), "no service answers at")
	checkContains(t, runTaskwire(t, exitUsage, nil, "ready", "--listen", "8470"), "--listen: ")

	// The notifier runs, but nothing listens at the address that it has for NATS.
	testenv.StartEnv(t, env, "notifier", "--nats-url", testenv.FreeAddr(t))
	awaitResponse(t, address, "/readyz", "NATS")
	checkContains(t, runTaskwire(t, exitFailure, env, "ready"), "not ready: ", "NATS")
}
