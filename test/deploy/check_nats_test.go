package deploy

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/testenv"
)

func TestCheckNamesEachMissingNATSPermissionAndPublishesNothing(t *testing.T) {
	t.Parallel()
	urlFor := startNATSWithUsers(t, map[string]server.Permissions{
		"no-pods":      {Publish: deny("taskwire.prod.*.pod.>")},
		"no-private":   {Publish: deny("_taskwire.>")},
		"no-subscribe": {Subscribe: allow("nothing")},
	})
	admin := must(nats.Connect(urlFor("admin")))(t)
	defer admin.Close()
	allMessages := must(admin.SubscribeSync(">"))(t)
	noError(t, admin.Flush())

	check := func(wantCode int, user string, services ...string) string {
		args := append([]string{"check", "--nats-url", urlFor(user), "--cluster", "prod"}, services...)
		return runTaskwire(t, wantCode, nil, args...)
	}
	checkContains(t, check(exitFailure, "no-pods"),
		"FAILED the watcher's subjects in NATS: missing permission: publish taskwire.prod.*.pod.* ",
		"1 of the checks failed",
	)
	checkContains(t, check(exitOK, "no-pods", "archiver", "notifier"),
		"ok the archiver's subjects in NATS",
		"ok the notifier's subjects in NATS",
	)
	checkContains(t, check(exitFailure, "no-private", "notifier"),
		"missing permission: publish _taskwire.notifier.state",
	)
	checkContains(t, check(exitFailure, "no-subscribe", "archiver"), "missing permission: subscribe _INBOX.>")
	checkContains(t, check(exitOK, "admin"), "ok the watcher's subjects in NATS")

	// Anything that the checks published would arrive before this message.
	noError(t, admin.Publish("end", nil))
	for {
		msg := must(allMessages.NextMsg(time.Minute))(t)
		if msg.Subject == "end" {
			break
		}
		if string(msg.Data) == "taskwire check" {
			t.Errorf("a probe was delivered on %s", msg.Subject)
		}
	}
}

func TestCheckNamesTheLimitsOfNATSThatKeepTheServicesFromStarting(t *testing.T) {
	t.Parallel()
	smallPayload := startNATSWithOptions(t, &server.Options{MaxPayload: 65536})
	checkContains(t, runTaskwire(t, exitUsage, nil, "check", "archiver", "--nats-url", smallPayload.ClientURL()),
		"max_payload is 65536 bytes: raise it to 262144",
	)

	// The stream has no limit on consumers of its own, as when an earlier release created it.
	limits := server.JSLimitOpts{DefaultMaxConsumers: 1}
	fewConsumers := startNATSWithOptions(t, &server.Options{JetStreamLimits: limits})
	conn := must(nats.Connect(fewConsumers.ClientURL()))(t)
	defer conn.Close()
	stream := must(must(jetstream.New(conn))(t).CreateStream(t.Context(), jetstream.StreamConfig{
		Name:               "TASKWIRE",
		Subjects:           []string{"taskwire.>", "_taskwire.>"},
		AllowAtomicPublish: true,
	}))(t)
	must(stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "theirs"}))(t)
	must(conn.Request("_taskwire.notifier.state", nil, time.Minute))(t)
	checkContains(t, runTaskwire(t, exitFailure, nil, "check", "archiver", "--nats-url", fewConsumers.ClientURL()),
		"NATS allows it no more",
		"nats stream edit TASKWIRE --max-consumers",
	)
}

func TestWhatCheckAsksOfNATSIsEnoughToRun(t *testing.T) {
	t.Parallel()
	flagsByService := map[string][]string{
		"watcher":  {"--demo", demoClusterFlag},
		"archiver": {"--database-url", testenv.Postgres(t)},
		"notifier": nil,
	}

	// Each service gets a NATS user of its own, with only the permissions that check asks for.
	urlWithNoRights := startNATSWithUsers(t, map[string]server.Permissions{
		"no-publish": {Publish: allow("nothing")},
	})("no-publish")
	users := map[string]server.Permissions{}
	for service := range flagsByService {
		subjects := missingPublishSubjects(t, service, urlWithNoRights)
		users[service] = server.Permissions{Publish: allow(subjects...), Subscribe: allow("_INBOX.>")}
	}
	urlFor := startNATSWithUsers(t, users)

	startAll := func() map[string]*testenv.Process {
		running := map[string]*testenv.Process{}
		for _, service := range []string{"notifier", "archiver", "watcher"} {
			running[service] = startAndCheck(t, service, urlFor(service), flagsByService[service])
		}
		return running
	}

	running := startAll()
	awaitText(t, running["notifier"].Stderr, "alert opened")
	awaitText(t, running["archiver"].Stderr, "applied a snapshot")
	stopAndCheckNoViolation(t, running)

	// The second time, the services start from the snapshots that they left.
	stopAndCheckNoViolation(t, startAll())
}

const demoClusterFlag = "--cluster=demo"

var missingPublish = regexp.MustCompile(`missing permission: publish (\S+)`)

// missingPublishSubjects returns the subjects on which, according to check, a service must be allowed to publish.
func missingPublishSubjects(t *testing.T, service, natsURL string) []string {
	t.Helper()
	printed := runTaskwire(t, exitFailure, nil, "check", service, demoClusterFlag, "--nats-url", natsURL)
	var subjects []string
	for _, match := range missingPublish.FindAllStringSubmatch(printed, -1) {
		subjects = append(subjects, match[1])
	}
	return subjects
}

// startAndCheck starts a service and waits until it is ready. The commands ready and check must then pass.
func startAndCheck(t *testing.T, service, natsURL string, flags []string) *testenv.Process {
	t.Helper()
	address := testenv.FreeAddr(t)
	env := []string{"TASKWIRE_NATS_URL=" + natsURL, "TASKWIRE_LISTEN=" + address}
	process := testenv.StartEnv(t, env, append([]string{service}, flags...)...)

	awaitResponse(t, address, "/readyz", "200 OK")
	runTaskwire(t, exitOK, env, "ready")
	runTaskwire(t, exitOK, env, "check", service, demoClusterFlag)
	return process
}

// stopAndCheckNoViolation stops the services, and checks that NATS refused them nothing.
func stopAndCheckNoViolation(t *testing.T, running map[string]*testenv.Process) {
	t.Helper()
	for service, process := range running {
		process.Stop()
		if log := process.Stderr(); strings.Contains(strings.ToLower(log), "permissions violation") {
			t.Errorf("the %s needs more than check asks for:\n%s", service, log)
		}
	}
}

func allow(subjects ...string) *server.SubjectPermission {
	return &server.SubjectPermission{Allow: subjects}
}

func deny(subjects ...string) *server.SubjectPermission {
	return &server.SubjectPermission{Deny: subjects}
}

// startNATSWithUsers starts a server with the given users, and an "admin" who may do anything. Each user's password
// is the same as the name.
func startNATSWithUsers(t *testing.T, users map[string]server.Permissions) (urlFor func(user string) string) {
	t.Helper()
	options := &server.Options{Users: []*server.User{{Username: "admin", Password: "admin"}}}
	for name, permissions := range users {
		options.Users = append(options.Users, &server.User{Username: name, Password: name, Permissions: &permissions})
	}

	natsServer := startNATSWithOptions(t, options)
	return func(user string) string {
		return fmt.Sprintf("nats://%s:%s@%s", user, user, natsServer.Addr())
	}
}

// startNATSWithOptions starts a server with JetStream, and with the given options otherwise.
func startNATSWithOptions(t *testing.T, options *server.Options) *server.Server {
	t.Helper()
	options.Host = "127.0.0.1"
	options.Port = server.RANDOM_PORT
	options.NoSigs = true
	options.JetStream = true
	options.StoreDir = t.TempDir()
	options.JetStreamMaxStore = 1 << 50

	natsServer := must(server.NewServer(options))(t)
	natsServer.Start()
	t.Cleanup(func() {
		natsServer.Shutdown()
		natsServer.WaitForShutdown()
	})
	if !natsServer.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	return natsServer
}
