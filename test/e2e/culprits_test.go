package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/corpus"
	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/pkg/events"
)

// culpritTest is the three services, on an API server whose nodes have a kubelet that serves logs.
type culpritTest struct {
	cluster  testCluster
	kubelet  *kube.Kubelet
	natsURL  string
	watcher  service
	archiver service
	stream   *inbox
}

func TestLogsNameTheCulprit(t *testing.T) {
	t.Parallel()
	c := &culpritTest{}
	c.cluster, c.natsURL = startAPIServerAndNATS(t)
	c.kubelet = c.cluster.StartKubelet(t)
	c.watcher = c.cluster.startWatcher(t, c.natsURL)
	c.archiver = start(t, "archiver", "--nats-url", c.natsURL, "--database-url", testenv.Postgres(t))
	start(t, "notifier", "--nats-url", c.natsURL)
	c.stream = subscribe(t, c.natsURL)

	// This pod's read stays open while the others are dealt with.
	c.kubelet.NeverAnswer("ml", "unanswered")
	c.failLonePod(t, "unanswered", 1, nil)

	t.Run("lone pods", c.testLonePods)
	t.Run("binary and huge lines", c.testBadInput)
	t.Run("gangs", c.testGangs)
	t.Run("a kubelet that never answers", c.testUnansweredRead)
	t.Run("no permission", c.testNoPermission)
}

func (c *culpritTest) testGangs(t *testing.T) {
	gangs := corpus.LoadGangs(t)
	c.cluster.playGangs(t, c.kubelet, gangs)

	for _, gang := range gangs {
		t.Run(gang.Name, func(t *testing.T) {
			isRight := func(cause *events.Cause) bool {
				rightSide := slices.Contains(gang.Want.Faults, cause.Fault)
				return rightSide && ptr.Equal(cause.Rank, gang.Want.Rank) && says(cause, gang.Want.Says)
			}
			task := c.awaitFailure(t, gang.Name, gangJob, isRight)
			c.checkAlert(t, gang, isRight)
			c.checkWhy(t, gang, task)
		})
	}
}

// checkAlert wants one alert, whose last word is right. On a busy machine the first can come before any log, and then
// goes by the order of the exits. Any that goes by a log must blame no victim, and not the wrong side.
func (c *culpritTest) checkAlert(t *testing.T, gang corpus.Gang, isRight func(*events.Cause) bool) {
	t.Helper()
	var messages []*events.Event
	testenv.Eventually(t, "an alert with the right cause", func() error {
		isOtherKind := func(e *events.Event) bool { return e.Type.Kind() != events.KindAlert }
		messages = slices.DeleteFunc(c.stream.inNamespace(gang.Name), isOtherKind)
		if len(messages) == 0 {
			return errors.New("there is none")
		}
		if last := messages[len(messages)-1].Data; !isRight(last.Cause) {
			return errors.New(last.Alert.Title)
		}
		return nil
	})

	for i, message := range messages {
		cause := message.Data.Cause
		t.Log(message.Type.Verb(), message.Data.Alert.Title)
		if isFirst := i == 0; isFirst != (message.Type == events.AlertOpened) {
			t.Errorf("message %d is %s", i+1, message.Type)
		}

		blamesVictim := gang.Want.Rank != nil && cause.Rank != nil && !cause.Victim && *cause.Rank != *gang.Want.Rank
		wrongSide := cause.Fault != events.FaultUnknown && !slices.Contains(gang.Want.Faults, cause.Fault)
		if cause.Signature != "" && (blamesVictim || wrongSide) {
			t.Errorf("message %d has the cause %+v", i+1, cause)
		}
	}
}

// checkWhy wants `taskwire why` to name the culprit's rank or none, and to show the error that was found.
func (c *culpritTest) checkWhy(t *testing.T, gang corpus.Gang, task api.TaskDetail) {
	t.Helper()
	page := runCommand(t, "why", task.ID, "--server", c.archiver.address)
	t.Log(page)

	want := `(?m)^For example +train-\d-x7k2p$`
	if rank := gang.Want.Rank; rank != nil {
		label := "Culprit"
		if gang.Ranks[*rank].ExitCode != 0 && endedFirst(task, *rank) {
			label = "First to fail"
		}
		want = fmt.Sprintf(`(?m)^%s +%s, rank %d, on node `, label, gangPodName(*rank), *rank)
	}
	if !regexp.MustCompile(want).MatchString(page) {
		t.Errorf("no line matches %s", want)
	}

	errorInLastLines := regexp.MustCompile(`(?im)^ +\| .*(` + gang.Want.Says + `)`)
	if task.Cause.Signature != "" && !errorInLastLines.MatchString(page) {
		t.Errorf("no line matches %s", errorInLastLines)
	}
}

// endedFirst reports whether no pod ended in an earlier second than a rank's.
func endedFirst(task api.TaskDetail, rank int) bool {
	endedAt := task.Pods[rank].FinishedAt
	return !slices.ContainsFunc(task.Pods, func(pod api.Pod) bool { return pod.FinishedAt.Before(endedAt) })
}

// testLonePods takes every ninth log. test/gangs reads them all.
func (c *culpritTest) testLonePods(t *testing.T) {
	for group := range slices.Chunk(corpus.LoadLogs(t, "tuned"), 9) {
		log := group[0]
		c.failLonePod(t, log.Name, log.ExitCode, log.Lines())
		c.awaitFailure(t, "ml", log.Name, func(cause *events.Cause) bool {
			return cause.Fault == log.Fault && cause.Victim == log.Victim && says(cause, log.Says)
		})
	}
}

func (c *culpritTest) testBadInput(t *testing.T) {
	traceback := []string{"Traceback (most recent call last):", `  File "train.py", line 1`, "KeyError: 'label'"}
	noise := make([]byte, 1<<20)
	must(rand.NewChaCha8([32]byte{}).Read(noise))(t)

	for name, before := range map[string][]string{
		"binary":    strings.Split(string(noise), "\n"),
		"huge-line": {strings.Repeat("x", 10<<20)},
	} {
		c.failLonePod(t, name, 1, slices.Concat(before, traceback))
		c.awaitFailure(t, "ml", name, func(cause *events.Cause) bool { return says(cause, "KeyError: 'label'") })

		const maxPublishedBytes = 16 << 10
		text := strings.Join(c.stream.await(t, events.LogCaptured, "ml/"+name).Data.Log.Lines, "\n")
		hasControlCharacters := strings.ContainsAny(text, "\x00\x1b")
		if len(text) > maxPublishedBytes || hasControlCharacters || !strings.Contains(text, "KeyError") {
			t.Errorf("%s has %d bytes of lines, which end with %q", name, len(text), text[max(len(text)-200, 0):])
		}
	}
}

func (c *culpritTest) testUnansweredRead(t *testing.T) {
	isPlainExit := func(cause *events.Cause) bool { return says(cause, "exited with code 1") }
	if cause := c.stream.await(t, events.AlertOpened, "ml/unanswered").Data.Cause; !isPlainExit(cause) {
		t.Errorf("the alert's cause is %+v", cause)
	}
	c.awaitFailure(t, "ml", "unanswered", isPlainExit)
}

// testNoPermission replaces the watcher with one that may not read logs.
func (c *culpritTest) testNoPermission(t *testing.T) {
	c.watcher.stopCleanly(t)
	everythingButLogs := c.cluster.KubeconfigFor(t, rbacv1.PolicyRule{
		APIGroups: []string{"", "batch"},
		Resources: []string{"pods", "nodes", "namespaces", "events", "jobs"},
		Verbs:     []string{"get", "list", "watch"},
	})
	start(t, "watcher", "--kubeconfig", everythingButLogs, "--nats-url", c.natsURL)

	c.failLonePod(t, "forbidden", 1, []string{"KeyError: 'label'"})
	c.stream.await(t, events.AlertOpened, "ml/forbidden")
	c.awaitFailure(t, "ml", "forbidden", func(cause *events.Cause) bool { return cause.LogForbidden })

	page := runCommand(t, "why", "forbidden", "--server", c.archiver.address)
	for _, want := range []string{"exited with code 1", "no permission to get pods/log", "verbs: [get]"} {
		if !strings.Contains(page, want) {
			t.Errorf("no %q in:\n%s", want, page)
		}
	}
}

// failLonePod has a pod with no owner, on a node of its own, print some lines and exit.
func (c *culpritTest) failLonePod(t *testing.T, name string, exitCode int, lines []string) {
	t.Helper()
	c.kubelet.AddNode(t, name)
	c.cluster.startPod(t, podOptions{name: name, node: name})

	now := time.Now()
	log := make([]kube.LogLine, len(lines))
	for i, text := range lines {
		log[i] = kube.LogLine{At: now, Text: text}
	}
	c.kubelet.SetLog("ml", name, log)
	c.cluster.failPodAt(t, name, "Error", int32(exitCode), now)
}

// awaitFailure waits until the archive has a task as failed, with the right cause and with no log still being read.
func (c *culpritTest) awaitFailure(
	t *testing.T, namespace, name string, isRight func(*events.Cause) bool,
) api.TaskDetail {
	t.Helper()
	id := c.stream.await(t, events.TaskFailed, namespace+"/"+name).Data.Task.ID
	client := must(api.NewClient(c.archiver.address))(t)

	var task api.TaskDetail
	testenv.Eventually(t, "the cause of "+namespace+"/"+name, func() (err error) {
		if task, err = client.Task(t.Context(), id); err != nil {
			return err
		}
		if task.State != events.StateFailed || task.ReadingLogs || !isRight(task.Cause) {
			return fmt.Errorf("it is %s, reading logs: %t, cause: %+v", task.State, task.ReadingLogs, task.Cause)
		}
		return nil
	})
	return task
}

// says reports whether a cause's summary matches a pattern, in any case.
func says(cause *events.Cause, pattern string) bool {
	return regexp.MustCompile("(?i)" + pattern).MatchString(cause.Summary)
}
