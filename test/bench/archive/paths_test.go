//go:build bench

package archive_test

import (
	"crypto/md5" //nolint:gosec // The ids in testdata are made with it.
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/taskwire/taskwire/test/bench/internal/target"
)

// These are for the 95th percentile of a query's time, in milliseconds.
var (
	lookupTarget   = target.AtMost(50)
	hugeTaskTarget = lookupTarget.DocumentedAsMissed(90)
	usageTarget    = target.AtMost(200)
)

// slowdownTarget is for how many times as long a query takes in an archive of ten times the size.
var slowdownTarget = target.AtMost(2)

// lookupPaths are the lists, searches and pages that must find something.
var lookupPaths = []string{
	"changes",
	"overview",
	"overview?since=7d&namespace={team}",

	"tasks",
	"tasks?namespace={team}",
	"tasks?cluster=dev",
	"tasks?user={user}",
	"tasks?kind=deployment",
	"tasks?state=failed&since=24h",
	"tasks?state=failed&since=24h&sort=ended",
	"tasks?state=failed&sort=ended&namespace={team}",
	"tasks?sort=ended",
	"tasks?state=pending,suspended",
	"tasks?cause=node_lost&namespace={team}",
	"tasks?node={node}",
	"tasks?until={time}",
	"tasks?{month}",
	"tasks?{oneDay}",
	"tasks?selector=team%3D{team}",
	"tasks?match={task}",
	"tasks?q=llm",
	"tasks?q=memory",
	"tasks?q=OOMKilled",
	"tasks?q=train-llm-{number}-0",
	"tasks?q={number}",
	"tasks?q=train+{number}",
	"tasks/{task}?view=brief",
	"tasks/{recent}?view=brief",
	"tasks/{recent}",
	"tasks/{big}?view=brief",
	"tasks/{big}",

	"pods",
	"pods?namespace={team}",
	"pods?node={node}",
	"pods?state=failed",
	"pods?task={big}",
	"pods/{bigPod}",

	"nodes",
	"nodes?at={time}",
	"nodes?name={node}&at={time}",
	"nodes?namespace=team-3",
	"nodes?contains=u-1", // This fills a page at either size.
	"nodes/failures",
	"nodes/suspects",
	"nodes/suspects?namespace={team}",
	"nodes/suspects?since={monthAgo}",
	"nodes/{node}/history",
	"nodes/{node}/history?since=90d",
	"nodes/{node}/history?since={monthAgo}",
	"tasks?failedOn={node}&since=30d",

	"alerts",
	"alerts?state=open",
	"alerts?namespace={team}&since=30d",

	"events?after={number}",
	"events?task={recent}",
	"events?type=taskwire.pod.failed",
	"events?namespace={team}",
	"events/search",
	"events/search?q=insufficient+gpu",
	"events/search?q=failedmount",
	"events/search?q=probe&namespace={team}",
	"events/search?q={number}",
}

// noMatchPaths search for a word that no record has.
var noMatchPaths = []string{
	"tasks?q=absent",
	"events/search?q=absent",
}

var usagePaths = []string{
	"usage?{month}",
	"usage?{month}&by=user,kind",
	"usage?since={monthAgo}",
	"usage?since={monthAgo}&by=day",
	"usage?since={monthAgo}&by=cause,fault",
	"usage?since={monthAgo}&namespace={team}",
	"usage?{month}&by=model",
	"usage?{month}&by=month",
	"usage?{month}&by=label:team,model",
	"usage?{month}&by=label:team,model&format=csv",
	"usage?{month}&by=task",
	"usage?since={monthAgo}&by=label:team,month",
	"usage?since={monthAgo}&by=task",
	"usage?since={monthAgo}&by=task&namespace={team}",
}

// restartPaths are about a task with 1,000 interruptions of 64 pods. They are its page, what `why` fetches, and one
// of its interruptions.
var restartPaths = []string{
	"tasks/{restarted}?view=brief",
	"tasks/{restarted}",
	"tasks/{restarted}/interruptions/{interruption}",
}

// hugeTaskPath is the page of a task with 5,000 pods, of which 2,000 are sent and the rest are counted.
const hugeTaskPath = "tasks/{huge}?view=brief"

// query is one row of TestQueries' table.
type query struct {
	// path is relative to /api/v1/. Its {placeholders} get new random values for each request.
	path   string
	target target.Target
	data   dataset
	// wantEmpty marks a query whose right answer has no items.
	wantEmpty bool
}

func allQueries() []query {
	var queries []query
	for _, path := range lookupPaths {
		queries = append(queries, query{path: path, target: lookupTarget, data: manyTasks})
	}
	for _, path := range noMatchPaths {
		queries = append(queries, query{path: path, target: lookupTarget, data: manyTasks, wantEmpty: true})
	}
	for _, path := range usagePaths {
		queries = append(queries, query{path: path, target: usageTarget, data: manyTasks})
	}
	for _, path := range restartPaths {
		queries = append(queries, query{path: path, target: lookupTarget, data: manyRestarts})
	}
	return append(queries, query{path: hugeTaskPath, target: hugeTaskTarget, data: manyRestarts})
}

// fillPlaceholders replaces the placeholders in path with random values that fit the data of testdata/records.sql.
// There, tasks are numbered from the newest to the oldest, and task 0 has 1,000 pods.
func (a *archive) fillPlaceholders(path string, random *rand.Rand) string {
	const (
		day = 24 * time.Hour
		// These are the teams of the cluster "prod", and their users.
		teams = 45
		users = 90
		// The task of testdata/restarts.sql has this many.
		interruptions = 1000
	)
	ago := func(age time.Duration) time.Time { return time.Now().UTC().Add(-age) }
	upTo := func(limit time.Duration) time.Duration { return time.Duration(random.Int64N(int64(limit))) }

	monthStart := ago(day * time.Duration(31+random.IntN(50)))
	monthEnd := monthStart.Add(30 * day)
	return strings.NewReplacer(
		"{team}", fmt.Sprint("team-", random.IntN(teams)),
		"{user}", fmt.Sprint("user-", random.IntN(users)),
		"{node}", fmt.Sprint("gpu-", random.IntN(a.nodes)),
		"{task}", taskID(1+random.IntN(a.tasks-1)),
		"{recent}", taskID(1+random.IntN(a.tasks/20)),
		"{big}", taskID(0),
		"{bigPod}", hashedID("0/0"),
		"{huge}", taskID(-2),
		"{restarted}", taskID(-1),
		"{interruption}", fmt.Sprint(1+random.IntN(interruptions)),
		"{number}", fmt.Sprint(a.tasks/10+random.IntN(a.tasks*9/10)),
		"{time}", ago(upTo(80*day)).Format(time.RFC3339),
		"{month}", "since="+monthStart.Format(time.DateOnly)+"&until="+monthEnd.Format(time.DateOnly),
		"{oneDay}", "since="+monthStart.Format(time.DateOnly)+"&until="+monthStart.Add(day).Format(time.DateOnly),
		"{monthAgo}", ago(30*day+upTo(day)).Format(time.RFC3339),
	).Replace(path)
}

// taskID returns the id that testdata/records.sql gives to the task with this number.
func taskID(number int) string { return hashedID(fmt.Sprint(number)) }

// hashedID is md5(text)::uuid, with which the scripts in testdata make ids.
func hashedID(text string) string {
	hash := md5.Sum([]byte(text)) //nolint:gosec // It is no secret.
	return formatUUID(hash[:])
}
