package compat

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services"
)

var store = flag.String("store", "", "first store this build's data as the release of this `name`")

// What is still going on in every stored release.
const (
	inSnapshot    = "ml/train"
	afterSnapshot = "ml/late"
	alerted       = "ml/too-big"
)

// storeRelease runs this build on a real control plane, and keeps what it wrote.
func storeRelease(t *testing.T, name string) {
	path := filepath.Join(storedDir, name+".zip")
	refuseToReplace(t, path)
	c, dir, database := kube.Start(t), t.TempDir(), testenv.Postgres(t)
	c.SetIdentity(t, identity)
	c.Namespace(t, "ml")
	// The cluster that opens it must be behind, or a watch could resume there and see no change.
	for i := range 600 {
		filler := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("filler-", i)}}
		must(c.Client.CoreV1().ConfigMaps("default").Create(t.Context(), filler, metav1.CreateOptions{}))(t)
	}
	webhook, posted := listen(t)
	dataDir := filepath.Join(dir, dataName)

	u := startUp(t, c, dataDir, database, webhook)
	c.AddNode(t, "gpu-1", gpus(8))
	c.RunPod(t, "ml", runJob(t, c, "train"))
	c.EndPod(t, "ml", runJob(t, c, "done"), "Completed", 0)
	c.EndPod(t, "ml", runJob(t, c, "out-of-memory"), "OOMKilled", 137)
	createJob(t, c, "too-big", 64)
	run(t, "silence", "add", `namespace == "vision"`, "--nats-url", u.nats, "--for", "1h", "--comment", "storage upgrade")
	awaitEvent(t, u.follow(), events.TaskSucceeded, "ml/done")
	awaitEvent(t, posted, events.AlertOpened, "ml/out-of-memory")
	awaitEvent(t, posted, events.AlertOpened, alerted)
	u.Stop()

	// A leader stores a snapshot as it starts, so what follows is only on the stream.
	restarted := time.Now()
	u = startUp(t, c, dataDir, database, webhook)
	awaitSnapshots(t, u.nats, restarted)
	c.RunPod(t, "ml", runJob(t, c, "late"))
	stream, conn := u.follow(), connect(t, database)
	awaitArchived(t, conn, awaitEvent(t, stream, events.TaskRunning, afterSnapshot))
	u.stopAndStore(dir, database, path)
}

func refuseToReplace(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%s exists, and later builds must open it as it is: choose another name", path)
	}
}

// stopAndStore stops "taskwire up", adds its events and its database to dir, and zips dir into the file at path.
func (u up) stopAndStore(dir, database, path string) {
	t := u.t
	conn := connect(t, database)
	if code := u.Stop(); code != 0 {
		t.Fatalf("up exited with %d", code)
	}
	t.Run("the archiver reads to the end", func(t *testing.T) {
		stored := run(t, "tail", "--no-follow", "-o", "json", "--nats-url", startArchiver(t, dir, database))
		must(0, os.WriteFile(filepath.Join(dir, eventsName), []byte(stored), 0o644))(t)
		for _, e := range decodeAll(t, stored) {
			if e.Type != events.WatcherHeartbeat {
				awaitArchived(t, conn, e)
			}
		}
	})
	writeLines(t, filepath.Join(dir, rowsName), viewRows(t, conn))
	must(0, os.WriteFile(filepath.Join(dir, dumpName), dump(t, conn, database), 0o644))(t)

	var zipped bytes.Buffer
	w := zip.NewWriter(&zipped)
	must(0, errors.Join(w.AddFS(os.DirFS(dir)), w.Close(), os.MkdirAll(filepath.Dir(path), 0o755)))(t)
	must(0, os.WriteFile(path, zipped.Bytes(), 0o644))(t)
	t.Logf("wrote %s, of %d bytes", path, zipped.Len())
}

func awaitSnapshots(t *testing.T, natsURL string, after time.Time) {
	t.Helper()
	stream := must(journal.OpenReadOnly(t.Context(), services.NATS{URL: natsURL}, zerolog.Nop()))(t)
	defer stream.Close()
	for _, role := range []string{"watcher_prod", "notifier"} {
		testenv.Eventually(t, "a snapshot of "+role, func() error {
			names, err := stream.Snapshots(t.Context())
			if len(names[role]) == 0 {
				return errors.Join(err, errors.New("there is none"))
			}
			newest, err := stream.ReadSnapshot(t.Context(), names[role][0], nil)
			if err == nil && newest.Cursor.Stamp < after.UnixNano() {
				return errors.New("the newest is from before the restart")
			}
			return err
		})
	}
}

func gpus(n int64) corev1.ResourceList {
	return corev1.ResourceList{"nvidia.com/gpu": *resource.NewQuantity(n, resource.DecimalSI)}
}

func createJob(t *testing.T, c *kube.Cluster, name string, n int64) {
	t.Helper()
	must(c.Client.BatchV1().Jobs("ml").Create(t.Context(), &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{"taskwire.io/user": "team-a"}},
		Spec: batchv1.JobSpec{BackoffLimit: new(int32(0)), Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever,
			Containers:    []corev1.Container{{Name: "trainer", Image: "trainer:1", Resources: corev1.ResourceRequirements{Limits: gpus(n)}}},
		}}},
	}, metav1.CreateOptions{}))(t)
}

func runJob(t *testing.T, c *kube.Cluster, name string) (pod string) {
	t.Helper()
	createJob(t, c, name, 1)
	return c.WaitPods(t, "ml", "job-name="+name, 1)[0].Name
}

func viewRows(t *testing.T, conn *pgx.Conn) (lines []string) {
	t.Helper()
	for _, view := range []string{"tasks", "pods", "nodes", "alerts", "events"} {
		rows := must(conn.Query(t.Context(), "SELECT jsonb_build_object('view', $1::text, 'values', v)::text FROM taskwire."+view+" v", view))(t)
		found := must(pgx.CollectRows(rows, pgx.RowTo[string]))(t)
		if len(found) == 0 {
			t.Fatalf("the view %s is empty", view)
		}
		lines = append(lines, found...)
	}
	return lines
}

// dump is plain SQL, less the lines that need psql or a newer server.
func dump(t *testing.T, conn *pgx.Conn, database string) []byte {
	t.Helper()
	var bin string
	must(0, conn.QueryRow(t.Context(), "SELECT setting FROM pg_config WHERE name = 'BINDIR'").Scan(&bin))(t)
	sql := must(exec.Command(filepath.Join(bin, "pg_dump"), "--inserts", "--no-owner", "--no-privileges", database).Output())(t)
	return regexp.MustCompile(`(?m)^(\\(un)?restrict .*|SET transaction_timeout .*)\n`).ReplaceAll(sql, nil)
}
