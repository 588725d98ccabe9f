package web

import (
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/testenv"
)

// The steps are one visit to the demo: each starts on the view where the one before it ended.
func TestTheDemoFromTheOverviewToEachCause(t *testing.T) {
	t.Parallel()
	b, origin := openPage(t, "--demo", "--database-url", testenv.Postgres(t))

	readTheOverview(b)
	findTheRankThatFailedFirst(b)
	openAnotherRankAndReload(b)
	visitTheNodes(b)
	readTheUsage(b, origin)
	searchTheEvents(b)
	findOnePodAmongAThousand(b)
	readTheStoryOfARestartedJob(b, origin)
	switchTheTheme(b)
	openBadLinks(b, origin)
}

func readTheOverview(b *browser) {
	b.waitForText("header", "Demo")
	b.waitForText("[aria-label='Feeds']", "Fresh")
	b.waitForText("[aria-label='Waiting tasks']", "reward-model")
	b.waitForText("[aria-label='Open alerts']", "gpu-15")
	b.waitForText(".legend", "Out of memory")
}

// A GPU failed under rank 7 of llm-pretrain. The page must blame that rank, and not the eleven
// that timed out waiting for it.
func findTheRankThatFailedFirst(b *browser) {
	b.activate("[aria-label='Failed tasks'] a", "llm-pretrain")
	b.waitForText(".sentence", "uncorrectable")
	b.waitForText(".lane.first", "rank 7")
	b.waitForText(".lane.node", "gpu-08")
	b.waitForText(".lane.warning", "FailedScheduling")
	b.waitForText("[aria-label='Last lines'] mark", "uncorrectable ECC error")
	b.waitForText("[aria-label='Warnings']", "and 11 others")
	b.waitForCount("a.lane", 12)
}

func openAnotherRankAndReload(b *browser) {
	b.activate("a.lane", "rank 3")
	b.waitForText(".pod .log", "[rank3]: Watchdog caught")

	// The URL alone gives the same view, with the same pod open.
	url, err := b.eval("location.href")
	if err != nil {
		b.t.Fatal(err)
	}
	b.open("about:blank")
	b.open(url)
	b.waitForText(".pod .log", "[rank3]: Watchdog caught")
}

func visitTheNodes(b *browser) {
	// The link from the task leads to its node, and from there to what ran on it at the time of the failure.
	b.activate(".verdict a", "gpu-08")
	b.waitForText(incidentsCard, "It hurt llm-pretrain")
	b.waitForCount(".flag", 1)
	b.activate(nodeTasksCard+" a", "What ran at")
	b.waitForText("h1", "as they were")
	b.waitForText("tbody", "llm-pretrain")

	b.activate("nav a", "Nodes")
	b.waitForText("[aria-label='Nodes to repair'] li:first-child", "gpu-10")
	b.waitUntil(elementWithText("tbody tr", "gpu-15") + ".innerText.includes('Not ready')")
	b.waitUntil(elementWithText("tbody tr", "gpu-01") + ".innerText.match(/8 of 8[^]*video-diffusion/) !== null")
}

func readTheUsage(b *browser, origin string) {
	b.activate("nav a", "Usage")
	b.waitForText("[aria-label='Lost to failures']", "Node lost")
	b.activate("a.tab", "By user")
	b.waitForText("[aria-label='Requested']", "foundation")
	b.activate("a.tab", "By model")
	b.waitForText("[aria-label='Requested']", "A100-80GB")
	b.waitForText("[aria-label='Requested']", "Cost, USD")

	// What is lost stays in GPU-hours, even for a namespace that has only CPUs.
	b.submitText("input[name=namespace]", "data")
	b.waitForText("main", "No GPU-hours were requested")
	b.waitForText(".tile", "GPU-hours lost")
	b.activate("a.tab", "CPU-hours")
	b.waitForCount("[aria-label='CPU-hours by day'] .chart", 1)

	// The period counts back from its end. In those 24 hours, a server with 16 GPUs used 384 GPU-hours.
	threeDaysAgo := time.Now().UTC().AddDate(0, 0, -3).Format(time.DateOnly)
	b.open(origin + "/usage?since=24h&until=" + threeDaysAgo)
	b.waitForText("[aria-label='Requested']", "384")
}

func searchTheEvents(b *browser) {
	b.activate("nav a", "Events")
	b.waitForText("h1", "Events")
	b.submitText("input[name=q]", "unpack")
	b.waitForCount("tbody tr", 1)
	b.waitForText("tbody", "dedupe-crawl")
}

// A task with a thousand pods still fits on one screen, and each of its pods can be found.
func findOnePodAmongAThousand(b *browser) {
	b.activate("nav a", "Tasks")
	b.waitForText("h1", "Tasks")
	b.submitText("input[name=q]", "shards")
	b.waitForCount("tbody tr", 1)

	b.activate("tbody a", "filter-shards")
	b.waitForText(".crowd", "All 1,000 pods")
	b.waitForText("a.lane.first", "Out of memory")
	b.waitUntil("document.querySelector('.timeline').offsetHeight < innerHeight")

	b.submitText("input[name=find]", "rank 999")
	b.waitUntil("[...document.querySelectorAll('a.lane .who')].map((e) => e.innerText).join() === 'rank 999'")
}

// llm-finetune lost a GPU, was preempted, and then failed of its own bug. Each of the three has its own last lines.
func readTheStoryOfARestartedJob(b *browser, origin string) {
	b.open(origin + "/tasks?q=llm-finetune")
	b.activate("tbody a", "llm-finetune")
	b.waitForText(".sentence", "KeyError")
	b.waitForText("[aria-label='Last lines'] mark", "KeyError: 'labels'")
	b.waitForText(".lane.first", "rank 1")
	b.waitForCount("a.lane", 4)
	b.waitForCount("a.interruption", 2)

	b.activate("a.interruption", "Device lost")
	b.waitForText(".interruptions mark", "GPU is lost")
	b.activate("a.interruption", "Preempted")
	b.waitForText(".interruptions .log", "received SIGTERM")
}

// The page follows the system's theme until the user chooses the other one.
func switchTheTheme(b *browser) {
	// The red component of the background, from 0 to 255, stands for its brightness.
	const brightness = `getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]`

	b.setSystemTheme("dark")
	b.waitUntil(brightness + " < 50")
	b.activate("button", "Light")
	b.waitUntil(brightness + " > 200")
}

func openBadLinks(b *browser, origin string) {
	b.open(origin + "/tasks?since=lately")
	b.waitForText("[role=alert]", "since")
	b.open(origin + "/tasks/nothing")
	b.waitForText("[role=alert]", "no such task")
}
