package deploy

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/taskwire/taskwire/internal/testenv"
)

// guardedNATS starts a server with an "admin", and users whose password is their name.
func guardedNATS(t *testing.T, users map[string]server.Permissions) (urlOf func(user string) string) {
	options := &server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir(), JetStreamMaxStore: 1 << 50,
		Users: []*server.User{{Username: "admin", Password: "admin"}},
	}
	for name, permissions := range users {
		options.Users = append(options.Users, &server.User{Username: name, Password: name, Permissions: &permissions})
	}
	s := must(server.NewServer(options))(t)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	return func(user string) string { return fmt.Sprintf("nats://%s:%[1]s@%s", user, s.Addr()) }
}

func TestCheckDoesNotPassAServiceWithNothingToTry(t *testing.T) {
	t.Parallel()
	taskwire(t, 2, nil, "check", "watcher")
	taskwire(t, 2, nil, "check", "archiver")
}

var missingPublish = regexp.MustCompile(`missing permission: publish (\S+)`)

func TestCheckNamesEachMissingNATSPermissionAndPublishesNothing(t *testing.T) {
	t.Parallel()
	urlOf := guardedNATS(t, map[string]server.Permissions{
		"no-pods":    {Publish: &server.SubjectPermission{Deny: []string{"taskwire.prod.*.pod.>"}}},
		"no-private": {Publish: &server.SubjectPermission{Deny: []string{"_taskwire.>"}}},
		"deaf":       {Subscribe: &server.SubjectPermission{Allow: []string{"nothing"}}},
	})
	nc := must(nats.Connect(urlOf("admin")))(t)
	defer nc.Close()
	heard := must(nc.SubscribeSync(">"))(t)
	must(0, nc.Flush())(t)
	check := func(code int, user string, args ...string) string {
		return taskwire(t, code, nil, append([]string{"check", "--nats-url", urlOf(user), "--cluster", "prod"}, args...)...)
	}

	wantAll(t, check(1, "no-pods"), "FAILED the watcher's subjects in NATS: missing permission: publish taskwire.prod.*.pod.* ", "1 of the checks failed")
	wantAll(t, check(0, "no-pods", "archiver", "notifier"), "ok the archiver's subjects in NATS", "ok the notifier's subjects in NATS")
	wantAll(t, check(1, "no-private", "notifier"), "missing permission: publish _taskwire.notifier.state")
	wantAll(t, check(1, "deaf", "archiver"), "missing permission: subscribe _INBOX.>")
	wantAll(t, check(0, "admin"), "ok the watcher's subjects in NATS")

	must(0, nc.Publish("end", nil))(t)
	for msg := must(heard.NextMsg(time.Minute))(t); msg.Subject != "end"; msg = must(heard.NextMsg(time.Minute))(t) {
		if string(msg.Data) == "taskwire check" {
			t.Errorf("a probe was delivered on %s", msg.Subject)
		}
	}
}

func TestWhatCheckAsksOfNATSIsEnoughToRun(t *testing.T) {
	t.Parallel()
	const cluster = "--cluster=demo"
	commands := map[string][]string{"watcher": {"--demo", cluster}, "archiver": {"--database-url", testenv.Postgres(t)}, "notifier": nil}
	bare, users := guardedNATS(t, map[string]server.Permissions{"mute": {Publish: &server.SubjectPermission{Allow: []string{"nothing"}}}}), map[string]server.Permissions{}
	for service := range commands {
		var asked []string
		for _, match := range missingPublish.FindAllStringSubmatch(taskwire(t, 1, nil, "check", service, cluster, "--nats-url", bare("mute")), -1) {
			asked = append(asked, match[1])
		}
		users[service] = server.Permissions{Publish: &server.SubjectPermission{Allow: asked}, Subscribe: &server.SubjectPermission{Allow: []string{"_INBOX.>"}}}
	}

	// The second round starts from the snapshots of the first.
	urlOf := guardedNATS(t, users)
	for round := range 2 {
		running := map[string]*testenv.Process{}
		for _, service := range []string{"notifier", "archiver", "watcher"} {
			flags, address := commands[service], testenv.FreeAddr(t)
			env := []string{"TASKWIRE_NATS_URL=" + urlOf(service), "TASKWIRE_LISTEN=" + address}
			running[service] = testenv.StartEnv(t, env, append([]string{service}, flags...)...)
			awaitAnswer(t, address, "/readyz", "200 OK")
			taskwire(t, 0, env, "ready")
			taskwire(t, 0, env, "check", service, cluster)
		}
		if round == 0 {
			awaitText(t, "alert opened", running["notifier"].Stderr)
			awaitText(t, "applied a snapshot", running["archiver"].Stderr)
		}
		for service, p := range running {
			if p.Stop(); strings.Contains(strings.ToLower(p.Stderr()), "permissions violation") {
				t.Errorf("the %s needs more than check asks for:\n%s", service, p.Stderr())
			}
		}
	}
}

func TestCheckNamesWhatTheArchiverLacks(t *testing.T) {
	t.Parallel()
	database := must(url.Parse(testenv.Postgres(t)))(t)
	admin, name := must(pgx.Connect(t.Context(), database.String()))(t), database.Path[1:]
	defer admin.Close(t.Context())
	must(admin.Exec(t.Context(), "CREATE ROLE "+name+" LOGIN"))(t)
	query := database.Query()
	query.Set("user", name)
	database.User, database.RawQuery = nil, query.Encode()
	args := []string{"check", "archiver", "--database-url", database.String()}

	grant := "GRANT CREATE ON DATABASE " + name + " TO " + name
	wantAll(t, taskwire(t, 1, nil, args...), "missing permission: "+grant)
	must(admin.Exec(t.Context(), grant))(t)
	wantAll(t, taskwire(t, 0, nil, args...), "ok Postgres at")
	wantAll(t, taskwire(t, 2, nil, append(args, "--listen", ":8470")...), "FAILED the archiver's settings", "--api-token")
	must(admin.Exec(t.Context(), "CREATE SCHEMA taskwire"))(t)
	wantAll(t, taskwire(t, 1, nil, args...), "missing permission: ALTER SCHEMA taskwire OWNER TO "+name)
}

func TestReadySaysWhyNot(t *testing.T) {
	t.Parallel()
	address := testenv.FreeAddr(t)
	env := []string{"TASKWIRE_LISTEN=" + address}
	wantAll(t, taskwire(t, 1, env, "ready"), "no service answers at")
	wantAll(t, taskwire(t, 2, nil, "ready", "--listen", "8470"), "--listen: ")
	testenv.StartEnv(t, env, "notifier", "--nats-url", testenv.FreeAddr(t))
	awaitAnswer(t, address, "/readyz", "NATS")
	wantAll(t, taskwire(t, 1, env, "ready"), "not ready: ", "NATS")
}

func TestVersion(t *testing.T) {
	t.Parallel()
	var build struct{ Version, Go, Platform string }
	must(0, json.Unmarshal([]byte(taskwire(t, 0, nil, "version", "-o", "json")), &build))(t)
	if build.Version == "" || build.Platform != runtime.GOOS+"/"+runtime.GOARCH {
		t.Errorf("%+v", build)
	}
	wantAll(t, taskwire(t, 0, nil, "version"), "taskwire "+build.Version+" "+build.Go)
}
